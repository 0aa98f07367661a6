"""A tenant's named outside services, whose credentials are encrypted until the moment of a call."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from uuid import UUID

from django.dispatch import Signal

from qadra.core import encryption
from qadra.core.actors import Actor, check_roles
from qadra.core.errors import Invalid, NotFound, did_you_mean
from qadra.core.models import Connection, Tenant

HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_DATABASES = ("sqlite", "postgres", "postgresql", "mysql", "mariadb")

saved = Signal()
"""The signal that is sent, with `connection`, after a connection is added or replaced."""


@dataclass(frozen=True, kw_only=True)
class Credentials:
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)


def save(
    tenant: Tenant,
    name: str,
    url: str,
    *,
    kind: str | None = None,
    headers: Mapping[str, str] | None = None,
    roles: Iterable[str] = (),
    tables: Iterable[str] | None = None,
) -> Connection:
    """Add a connection, or replace the one of this name. Without `tables`, it keeps those that it had."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise Invalid(f'"{name}" cannot name a connection: use up to 64 letters, digits, "_" or "-"')
    url = _absolute_sqlite_url(url)
    credentials = Credentials(url=url, headers=dict(headers or {}))
    if not all(HEADER_NAME.fullmatch(key) and value.isprintable() for key, value in credentials.headers.items()):
        raise Invalid("a header must look like 'Name: value', on one line")
    kind, address = _parse_url(url, kind)
    secret = encryption.encrypt(json.dumps(asdict(credentials)))
    values = {"kind": kind, "address": address, "secret": secret, "roles": check_roles(roles)}
    if tables is not None:
        values["tables"] = list(dict.fromkeys(tables))
        if values["tables"] and kind != Connection.Kind.DATABASE:
            raise Invalid("only a database has tables")
    connection, _ = Connection.objects.update_or_create(tenant=tenant, name=name, defaults=values)
    saved.send(Connection, connection=connection)
    return connection


def named(tenant_id: UUID, name: str) -> Connection:
    rows = Connection.objects.filter(tenant_id=tenant_id)
    if connection := rows.filter(name=name).first():
        return connection
    hint = did_you_mean(name, rows.values_list("name", flat=True)) or "; add it with `qadra connection add`"
    raise NotFound(f'there is no connection "{name}"{hint}')


def may_use(actor: Actor, connection: Connection) -> bool:
    return not connection.roles or actor.holds(*connection.roles)


def credentials(connection: Connection) -> Credentials:
    plain = encryption.decrypt(connection.secret, of=f'the connection "{connection}"')
    return Credentials(**json.loads(plain))


def _absolute_sqlite_url(url: str) -> str:
    """Make a SQLite URL's path absolute, since the server and the workers start in other folders."""
    if not url.startswith("sqlite"):
        return url
    path = url.partition(":///")[2].partition("?")[0]
    if path in ("", ":memory:"):
        raise Invalid("name a SQLite file as sqlite:///relative/path or sqlite:////full/path")
    return f"sqlite:///{Path(path).expanduser().absolute()}"


def _parse_url(url: str, kind: str | None) -> tuple[str, str]:
    """Return the connection's kind, and its URL without user, password or query."""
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
    return kind, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
