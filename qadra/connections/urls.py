"""A connection's URL: what each kind accepts, and how much of it is safe to show."""

import re
import secrets
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings

from qadra.connections import addresses
from qadra.core.errors import Invalid
from qadra.core.models import Connection

_DATABASES = ("sqlite", "postgres", "postgresql", "mysql", "mariadb")
_COMMON_PATH = re.compile(r"(/(api|mcp|rest|graphql|sse|v\d{1,2}))*/?")
_HIDDEN_PATH = re.compile(r"/\[hidden-[0-9a-f]{8}\]$")


def absolute(url: str) -> str:
    """Make a SQLite URL's path absolute, since the server and the workers start in other folders."""
    if not url.startswith("sqlite"):
        return url
    path = url.partition(":///")[2].partition("?")[0]
    if path in ("", ":memory:"):
        raise Invalid("name a SQLite file as sqlite:///relative/path or sqlite:////full/path")
    return f"sqlite:///{Path(path).expanduser().absolute()}"


def checked_kind(url: str, kind: str | None) -> str:
    """Return the connection's kind, which by default follows from its URL. Raise `Invalid` if the two do not fit."""
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 - parsed on access
    except ValueError:
        raise Invalid(
            "the URL's host or port is malformed; percent-encode any special character in a password"
        ) from None
    is_database = parts.scheme.partition("+")[0] in _DATABASES
    kind = kind or (Connection.Kind.DATABASE if is_database else Connection.Kind.HTTP)
    if kind == Connection.Kind.DATABASE:
        if not is_database:
            raise Invalid(f"a database's URL starts with one of: {', '.join(_DATABASES)}")
    elif kind == Connection.Kind.DOCKER and parts.scheme not in ("http", "https"):
        if parts.scheme != "unix" or parts.netloc or not parts.path:
            raise Invalid("a Docker engine's URL is unix:///path/to/socket, or starts with http:// or https://")
    elif parts.scheme not in ("http", "https") or not parts.hostname:
        raise Invalid("the URL must start with http:// or https://, and name a host")
    return kind


def require_public(url: str) -> None:
    """Refuse a URL that plainly names a private address. A name is looked up, and checked, at each call."""
    parts, allowed = urlsplit(url), settings.QADRA_HTTP_ALLOW
    host = parts.hostname or ""
    with suppress(ValueError):  # the host is a name
        is_allowed = addresses.is_allowed("127.0.0.1" if host == "localhost" else host, allowed)
        if not (is_allowed or addresses.host_is_listed(host, parts.port, allowed)):
            raise Invalid(addresses.only_for_the_administrator(host))


def origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def location(url: str) -> str:
    """Return the URL without its user, password and query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def address(url: str, *, path_is_plain: bool, earlier: str = "") -> str:
    """Return what may be shown of a URL. An HTTP path can be a key, as a Slack webhook's is, so a label stands for it.

    The label is random, so it gives nothing away. `earlier` is the address that this same location had, if any.
    """
    parts = urlsplit(shown := location(url))
    if path_is_plain or parts.scheme not in ("http", "https") or _COMMON_PATH.fullmatch(parts.path):
        return shown
    return (
        earlier if _HIDDEN_PATH.search(earlier) else f"{parts.scheme}://{parts.netloc}/[hidden-{secrets.token_hex(4)}]"
    )
