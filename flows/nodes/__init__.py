"""The node types. `contract` says what one is, and `registry` knows them all."""
