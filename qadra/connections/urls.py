"""A connection's URL: whether it is public, and how much of it is safe to show."""

import re
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from django.conf import settings

from qadra.connections import addresses
from qadra.core.errors import Invalid

_COMMON_PATH = re.compile(r"(/(api|mcp|rest|graphql|sse|v\d{1,2}))*/?")
_HIDDEN_PATH = re.compile(r"/\[hidden-[0-9a-f]{8}\]$")


def require_public(url: str) -> None:
    """Refuse a URL that plainly names a private address. A name is looked up, and checked, at each call."""
    parts, allowed = urlsplit(url), settings.QADRA_HTTP_ALLOW
    host = parts.hostname or ""
    with suppress(ValueError):  # the host is a name
        is_allowed = addresses.is_allowed("127.0.0.1" if host == "localhost" else host, allowed)
        if not (is_allowed or addresses.host_is_listed(host, parts.port, allowed)):
            raise Invalid(addresses.only_for_the_administrator(host))


def check_http(url: str, what: str, *, is_trusted: bool) -> None:
    """Check a further URL of a connection, such as that of its tokens."""
    try:
        scheme, host, _ = origin(url)
    except ValueError:
        scheme, host = "", None
    if scheme not in ("http", "https") or not host:
        raise Invalid(f"{what} must start with http:// or https://, and name a host")
    if not is_trusted:
        require_public(url)


def same_service(one: str, other: str) -> bool:
    """Return whether two URLs have one origin or, if they name no host, one file."""
    try:
        return origin(one) == origin(other) and bool(urlsplit(one).hostname or location(one) == location(other))
    except ValueError:
        return False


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
