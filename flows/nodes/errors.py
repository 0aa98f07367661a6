"""Errors that Qadra's own nodes raise, beside those of the contract."""

from flows.nodes.contract import NodeError


class Final(NodeError):
    """Another attempt would be of no use, so the node's `retry` does not apply. Its `error` handle does."""
