"""Connections: a tenant's named outside services, their credentials, and the HTTP client that reaches them."""

from qadra.connections.secrets import Credentials, Scrubber
from qadra.connections.store import HEADER_NAME, credentials, may_use, named, plain_names, review, save, saved, warnings

__all__ = [
    "HEADER_NAME",
    "Credentials",
    "Scrubber",
    "credentials",
    "may_use",
    "named",
    "plain_names",
    "review",
    "save",
    "saved",
    "warnings",
]
