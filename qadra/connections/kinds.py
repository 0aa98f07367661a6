"""The kinds of connection: Qadra's own, which its apps register, and those that other packages offer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from django.core.exceptions import ImproperlyConfigured

from qadra.core.errors import Invalid, did_you_mean
from qadra.core.models import Connection
from qadra.core.schemas import StrictRequestModel, parse

if TYPE_CHECKING:
    from qadra.connections.client import ConnectionClient

ENTRY_POINT_GROUP = "qadra.connection_kinds"
HTTP, MODEL = "http", "model"
"""The names of the two kinds that every layer knows."""

DOCUMENT = "document"
"""Marks an option, as in `Annotated[str, DOCUMENT]`, whose value is a document's text or its http(s) URL.

The command also takes a local file's path, and the admin an upload. Each hands on the file's text.
"""


class ConnectionOptions(StrictRequestModel):
    """The base class of a kind's options. Each field is a flag of the command, and a field in the admin and the API.

    Options are stored in the clear, so they hold no secret. A field with `exclude=True` is only given to `prepare`.
    """


@dataclass(frozen=True, kw_only=True)
class ConnectionKind:
    name: str
    label: str
    example_url: str
    schemes: Sequence[str] = ("http", "https")
    """Its URL's schemes. A connection that is given no kind gets the first kind that has its scheme."""
    check_url: Callable[[str], str] | None = None
    """Returns the URL to store, or raises `Invalid`. By default, a URL must have one of `schemes` and name a host."""
    file_parameters: Sequence[str] = ()
    """The query parameters that name local files. They are never sent, and only the system administrator gives them."""
    options: type[ConnectionOptions] = ConnectionOptions
    takes_oauth: bool = False
    has_tables: bool = False
    """Whether `--table` can limit it to some tables."""
    is_secret_until_reviewed: bool = False
    """Whether every part of an unreviewed connection is secret, and not only those whose names suggest it."""
    prepare: Callable[["ConnectionClient", Any], Callable[[Connection], object] | None] | None = None
    """Runs before a connection is saved, outside any transaction, so it may use the network.

    It is given a client for the unsaved connection, and its options. It raises `Invalid` to refuse them, and may return
    a function that stores what it has read. That is called with the saved connection, in the saving transaction.
    """
    test: Callable[["ConnectionClient"], Awaitable[str]] | None = None
    """Tries a connection without changing anything, on the shared event loop. It says what it found, or raises."""
    warnings: Callable[[Connection], Sequence[str]] | None = None
    """Says what an admin should know about a saved connection. It may use the database, and not the network."""
    http_refusal: str | None = "is of the kind {kind}, whose calls must pass the tool policy; use a Tool node"
    """Why no node may send requests of its own to such a connection, or None if it may."""

    @property
    def speaks_http(self) -> bool:
        """Whether its calls are HTTP requests, which have headers, and whose replies may repeat them."""
        return not {"http", "https"}.isdisjoint(self.schemes)

    def checked_url(self, url: str) -> str:
        if self.check_url:
            return self.check_url(url)
        parts = urlsplit(url)
        if parts.scheme not in self.schemes or not parts.hostname:
            starts = " or ".join(f"{scheme}://" for scheme in self.schemes)
            raise Invalid(f"the URL must start with {starts}, and name a host")
        return url

    def names_local_file(self, url: str) -> bool:
        """Return whether a URL names a file or a socket of this machine."""
        parts = urlsplit(url)
        return not parts.hostname or any(name in self.file_parameters for name, _ in parse_qsl(parts.query, True))


_registered: list[ConnectionKind] = []


def register(*kinds: ConnectionKind) -> None:
    """Register kinds of connection. Call it from an app's `ready`."""
    _registered.extend(kinds)
    every.cache_clear()


@cache
def every() -> dict[str, ConnectionKind]:
    found: dict[str, ConnectionKind] = {}
    for kind in (*_registered, *(point.load() for point in entry_points(group=ENTRY_POINT_GROUP))):
        if found.setdefault(kind.name, kind) is not kind:
            raise ImproperlyConfigured(f'two kinds of connection are named "{kind.name}"')
    return found


def named(name: str) -> ConnectionKind:
    if name not in every():
        hint = did_you_mean(name, every()) or f"; use one of: {', '.join(every())}"
        raise Invalid(f'there is no kind of connection "{name[:100]}"{hint}')
    return every()[name]


def of(connection: Connection) -> ConnectionKind:
    """Return a stored connection's kind. One whose package has been removed can still be listed and deleted."""
    return every().get(connection.kind) or ConnectionKind(name=connection.kind, label=connection.kind, example_url="")


def for_url(url: str, name: str | None) -> ConnectionKind:
    """Return the kind of this name or, with none, the kind that a URL's scheme suggests."""
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 - parsed on access
    except ValueError:
        raise Invalid(
            "the URL's host or port is malformed; percent-encode any special character in a password"
        ) from None
    if name or parts.scheme in ("http", "https"):
        return named(name or HTTP)
    schemes = {parts.scheme, parts.scheme.partition("+")[0]}
    return next((kind for kind in every().values() if not schemes.isdisjoint(kind.schemes)), named(HTTP))


def options_of(connection: Connection) -> Any:
    """Return a connection's options, as an instance of its kind's `options`."""
    return parse(of(connection).options, connection.options or {})
