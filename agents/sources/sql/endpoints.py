"""The database that a tenant's admin may name: one host on the network, with a user of their own.

A driver can be told by a parameter to use another host, a socket or a file. So such a URL never reaches a driver. It is
read here, with the parser that the address check uses, and a session builds the driver's arguments from its parts.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from qadra.core.errors import Forbidden

DIALECTS = {"sqlite": "sqlite", "postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}
"""The dialect of each scheme of a database's URL."""

_PORTS = {"postgres": 5432, "mysql": 3306}
_PARAMETERS: dict[str, dict[str, Sequence[str] | None]] = {
    "postgres": {
        "sslmode": ("disable", "allow", "prefer", "require", "verify-full"),
        "channel_binding": ("disable", "prefer", "require"),
        "application_name": None,
        "options": None,
    },
    "mysql": {"ssl_verify_identity": ("true",), "ssl_verify_cert": ("true",), "charset": ("utf8mb4",)},
}
"""The parameters that a tenant's admin may give, each with its values, or None for any."""

_ONE_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    database: str
    parameters: Mapping[str, str]
    addresses: Sequence[str] = ()
    """The host's addresses that have passed the check. A session connects to these alone."""


def dialect_of(url: str) -> str | None:
    """Return the dialect of a database's URL or address. A driver's name in the scheme is ignored."""
    return DIALECTS.get(url.partition(":")[0].partition("+")[0].lower())


def parse(url: str) -> Endpoint:
    """Return the parts of a URL that a tenant's admin gave, or raise `Forbidden`."""
    parts, dialect = urlsplit(url), dialect_of(url)
    if dialect not in _PORTS or not _ONE_HOST.fullmatch(parts.hostname or ""):
        raise Forbidden("only the system administrator can add a database that is a file, a socket or several hosts")
    if "#" in url or _CONTROL_CHARACTER.search(unquote(url)):  # libpq stops reading its arguments at a NUL
        raise Forbidden('the URL of a database can hold no control character, and "#" only as %23')
    if not parts.username:
        raise Forbidden(f"the URL must name a user, as in {parts.scheme}://user:password@host/database")
    allowed, parameters = _PARAMETERS[dialect], dict(parse_qsl(parts.query, keep_blank_values=True))
    for name, value in parameters.items():
        if name not in allowed:
            others = ", ".join(allowed)
            raise Forbidden(
                f'only the system administrator can give the parameter "{name[:40]}"; you can give {others}'
            )
        if (values := allowed[name]) and value not in values:
            raise Forbidden(f'the parameter "{name}" must be one of: {", ".join(values)}')
    return Endpoint(
        host=parts.hostname or "",
        port=parts.port or _PORTS[dialect],
        user=unquote(parts.username),
        password=unquote(parts.password or ""),
        database=unquote(parts.path.removeprefix("/")),
        parameters=parameters,
    )
