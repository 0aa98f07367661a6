"""Connections: a tenant's named outside services, their credentials, and the HTTP client that reaches them."""

from qadra.connections.store import HEADER_NAME, Credentials, credentials, may_use, named, save, saved

__all__ = ["HEADER_NAME", "Credentials", "credentials", "may_use", "named", "save", "saved"]
