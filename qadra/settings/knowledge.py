"""Settings of the knowledge base and of files."""
