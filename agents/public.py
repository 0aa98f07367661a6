"""The public Python API of agents. Everything else in this package is private."""
