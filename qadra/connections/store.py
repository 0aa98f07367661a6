"""A tenant's named outside services, whose credentials are encrypted until the moment of a call."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from django.dispatch import Signal

from qadra.connections import kinds, urls
from qadra.connections.secrets import MIN_SECRET_LENGTH, PATH, Credentials, OAuthClient
from qadra.core import db, encryption
from qadra.core.actors import Actor, check_roles
from qadra.core.errors import Invalid, NotFound, did_you_mean
from qadra.core.models import Connection, Tenant
from qadra.core.rates import Rate

HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")

_SECRET_NAME = re.compile("auth|key|token|secret|cookie|sig|pass|session|credential|^code$", re.IGNORECASE)
_BUILT = ("kind", "address", "secret", "plain", "roles", "tables", "options", "rate", "trusted_source", "is_trusted")

saved = Signal()
"""The signal that is sent, with `connection`, after a connection is added or replaced."""


def save(tenant: Tenant, name: str, url: str, **values: Any) -> Connection:
    """Add a connection, or replace the one of this name, with the values that `build` takes.

    This asks for no role, and runs no hook of the kind. What people ask for goes through `editing`.
    """
    with db.writing():
        stored = tenant.connections.select_for_update(no_key=True).filter(name=name).first()
        write(connection := build(tenant, name, stored, url=url, **values))
    saved.send(Connection, connection=connection)
    return connection


def build(
    tenant: Tenant,
    name: str,
    stored: Connection | None,
    *,
    url: str,
    kind: str | None = None,
    headers: Mapping[str, str] | None = None,
    plain: Iterable[str] | None = (),
    roles: Iterable[str] = (),
    tables: Iterable[str] | None = None,
    key: str = "",
    options: dict[str, Any] | None = None,
    oauth: OAuthClient | None = None,
    rate: str = "",
    trusted_source: bool = False,
    is_trusted: bool = True,
) -> Connection:
    """Return a checked connection, unsaved, to take the place of `stored`. Without `tables`, it keeps those.

    `plain` names the headers and parameters that are not secret, and perhaps the path. None leaves it to be reviewed.
    Unless it `is_trusted`, every call to it is checked for a private address.
    """
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise Invalid(f'"{name}" cannot name a connection: use up to 64 letters, digits, "_" or "-"')
    defined, headers = kinds.for_url(url, kind), dict(headers or {})
    if not all(HEADER_NAME.fullmatch(key) and value.isprintable() for key, value in headers.items()):
        raise Invalid("a header must look like 'Name: value', on one line")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise Invalid("a key is one word of ASCII characters; copy it again, without “Bearer” or quotes")
    url = checked_url(defined, url, is_trusted=is_trusted)
    if stored and stored.kind == kinds.MODEL != defined.name:
        raise Invalid(f'the connection "{name}" is a model; give its kind as "model", or remove it first')
    if oauth:
        _check_oauth(oauth, is_trusted=is_trusted)
    declared = None if plain is None else _checked_plain(plain, Credentials(url=url, headers=headers))
    secret: dict[str, Any] = {"url": url, "headers": headers} | ({"key": key} if key else {})
    secret |= {"oauth": asdict(oauth)} if oauth else {}
    connection = copy(stored) if stored else Connection(tenant=tenant, name=name)
    connection.kind = defined.name
    connection.address = urls.address(url, path_is_plain=PATH in (declared or ()), earlier=_address_of(stored, url))
    connection.secret = encryption.encrypt(json.dumps(secret))
    connection.plain = declared
    connection.roles = check_roles(roles)
    connection.options = options
    connection.rate = _checked_rate(rate)
    connection.trusted_source = trusted_source
    connection.is_trusted = is_trusted
    if tables is not None:
        connection.tables = list(dict.fromkeys(tables))
        if connection.tables and not defined.has_tables:
            raise Invalid("only a database has tables")
    return connection


def write(connection: Connection) -> None:
    """Store what `build` returned. Call this in a transaction."""
    connection.save(update_fields=None if connection._state.adding else _BUILT)


def checked_url(kind: kinds.ConnectionKind, url: str, *, is_trusted: bool) -> str:
    """Return the URL to store. Only a trusted one may name a private address, a file or a socket."""
    kinds.for_url(url, kind.name)
    if is_trusted:
        return kind.checked_url(url)
    # The first look spares a kind from resolving a path for someone who may not give one.
    if ("://" in url and kind.names_local_file(url)) or kind.names_local_file(url := kind.checked_url(url)):
        raise Invalid("only the system administrator can add a connection that names a file or a socket")
    urls.require_public(url)
    return url


def review(connection: Connection, plain: Iterable[str]) -> Connection:
    """Declare which parts of a stored connection are plain. Every other part is then secret."""
    stored = credentials(connection)
    names = ("kind", "roles", "options", "rate", "trusted_source", "is_trusted")
    kept: dict[str, Any] = {name: getattr(connection, name) for name in names} | {"oauth": stored.oauth}
    return save(
        connection.tenant, connection.name, stored.url, headers=stored.headers, key=stored.key, plain=plain, **kept
    )


def named(tenant_id: UUID, name: str) -> Connection:
    rows = Connection.objects.filter(tenant_id=tenant_id)
    if connection := rows.filter(name=name).first():
        return connection
    hint = did_you_mean(name, rows.values_list("name", flat=True)) or "; add it with `qadra connection add`"
    raise NotFound(f'there is no connection "{name}"{hint}')


def may_use(actor: Actor, connection: Connection) -> bool:
    return not connection.roles or actor.holds(*connection.roles)


def credentials(connection: Connection) -> Credentials:
    parts = json.loads(encryption.decrypt(connection.secret, of=f'the connection "{connection}"'))
    oauth = OAuthClient(**parts.pop("oauth")) if "oauth" in parts else None
    stored = Credentials(**parts, oauth=oauth, is_trusted=connection.is_trusted)
    plain = [*_plain_by_name(connection, stored), PATH] if connection.plain is None else connection.plain
    plain = [*plain, *kinds.of(connection).file_parameters]
    return replace(stored, plain=frozenset(name.lower() for name in plain))


def plain_names(connection: Connection) -> list[str]:
    """Return the parts that are declared plain or, until the connection is reviewed, the names that are taken to be."""
    return _plain_by_name(connection, credentials(connection)) if connection.plain is None else connection.plain


def warnings(connection: Connection) -> list[str]:
    """Return what an admin should know about a connection, above all about how well its secrets are kept."""
    try:
        stored = credentials(connection)
    except encryption.UnreadableSecret as error:
        return [error.message]
    kind = kinds.of(connection)
    found = list(kind.warnings(connection)) if kind.warnings else []
    if not kind.speaks_http:
        return found
    found += [
        f'the value of "{name}" is shorter than {MIN_SECRET_LENGTH} characters, so it cannot be redacted safely from a '
        f"reply; use a longer one{'' if name in ('password', 'key') else ', or declare it plain'}"
        for name in stored.too_short()
    ]
    if connection.plain is None and (unredacted := _unreviewed(connection, stored)):
        found.append(f"it needs review, as these are not redacted from a reply: {', '.join(unredacted)}")
    elif connection.plain is None and kind.is_secret_until_reviewed and stored.headers:
        found.append(f"it needs review, as these are all redacted from a reply: {', '.join(stored.headers)}")
    return found


def _unreviewed(connection: Connection, stored: Credentials) -> list[str]:
    """Return the parts that are plain only because nobody has said otherwise, and that a review could make secret."""
    named_parts = [name for name in stored.part_names() if name not in (PATH, *kinds.of(connection).file_parameters)]
    has_key_in_path = set(replace(stored, plain=stored.plain - {PATH}).secrets()) != set(stored.secrets())
    return [name for name in named_parts if name.lower() in stored.plain] + [PATH] * has_key_in_path


def _plain_by_name(connection: Connection, stored: Credentials) -> list[str]:
    """Guess from their names which parts of an unreviewed connection are plain."""
    if kinds.of(connection).is_secret_until_reviewed:
        return []
    return [name for name in stored.part_names() if name != PATH and not _SECRET_NAME.search(name)]


def _checked_plain(names: Iterable[str], given: Credentials) -> list[str]:
    parts = {name.lower(): name for name in given.part_names()}
    wanted = dict.fromkeys(name.lower() for name in names)
    if not wanted.keys() <= parts.keys():
        known = ", ".join(parts.values()) or "none"  # what was given is not quoted, as it may be a whole header
        raise Invalid(f"a plain part is given by its name alone, and this connection has: {known}")
    return [parts[name] for name in wanted]


def _check_oauth(oauth: OAuthClient, *, is_trusted: bool) -> None:
    if not (oauth.token_url and oauth.client_id):
        raise Invalid("OAuth needs a token URL and a client id")
    for what, url in (("the OAuth token URL", oauth.token_url), ("the OAuth authorize URL", oauth.authorize_url)):
        if url:
            urls.check_http(url, what, is_trusted=is_trusted)
            if "@" in urlsplit(url).netloc:
                raise Invalid(f"{what} is not secret, so it cannot hold a user or a password")
    if not oauth.client_secret.isprintable():
        raise Invalid("an OAuth client secret is one line of text")


def _checked_rate(rate: str) -> str:
    try:
        return rate.strip() if rate.strip() and Rate.parse(rate.strip()) else ""
    except ValueError:
        raise Invalid(f'"{rate}" is not a rate; give one such as 10/s, 600/min, 1000/hour or 5000/day') from None


def _address_of(stored: Connection | None, url: str) -> str:
    """Return the address of a stored connection, if its host and path are those of `url`."""
    with suppress(encryption.UnreadableSecret):
        if stored and urls.location(credentials(stored).url) == urls.location(url):
            return stored.address
    return ""
