"""The kind of connection `database`."""

from pathlib import Path
from urllib.parse import urlsplit

from qadra.connections.kinds import ConnectionKind
from qadra.core.errors import Invalid

SCHEMES = ("sqlite", "postgres", "postgresql", "mysql", "mariadb")


def _check_url(url: str) -> str:
    """Return the URL with a SQLite file's path made absolute, since the server and workers start in other folders."""
    if urlsplit(url).scheme.partition("+")[0] not in SCHEMES:
        raise Invalid(f"a database's URL starts with one of: {', '.join(SCHEMES)}")
    if not url.startswith("sqlite"):
        return url
    path = url.partition(":///")[2].partition("?")[0]
    if path in ("", ":memory:"):
        raise Invalid("name a SQLite file as sqlite:///relative/path or sqlite:////full/path")
    return f"sqlite:///{Path(path).expanduser().absolute()}"


DATABASE = ConnectionKind(
    name="database",
    label="Database",
    example_url="postgresql://user:password@db.example/shop",
    schemes=SCHEMES,
    check_url=_check_url,
    http_refusal="is a database, not an HTTP service",
)
