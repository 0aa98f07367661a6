"""The Http node."""

from flows.nodes.http.node import Http

__all__ = ["Http"]
