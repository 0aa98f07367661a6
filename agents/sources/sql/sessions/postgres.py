"""Sessions on PostgreSQL."""

import json
import os
import re
import ssl
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types import datetime as times
from psycopg.types.json import set_json_loads

from agents.sources.sql.endpoints import Endpoint
from agents.sources.sql.sessions import base
from agents.sources.sql.sessions.base import CONNECT_SECONDS, Session
from agents.sources.sql.write_guard import Write

_NO_FILE = f"{os.devnull}/none"
"""A path that cannot exist. To libpq, an empty one means the default file in the home folder."""

_PLAIN_INTERVAL = re.compile(
    r"(?:(?P<days>\d{1,9}) days? ?)?(?:(?P<hours>[01]\d|2[0-3]):(?P<minutes>\d\d):(?P<seconds>[\d.]+))?"
)
_ROWS_WRITTEN = "SELECT coalesce(sum(n_tup_ins + n_tup_upd + n_tup_del), 0) FROM pg_catalog.pg_stat_xact_user_tables"


class Postgres(Session):
    dialect, driver, driver_error = "postgres", "postgresql+psycopg", psycopg.Error

    @contextmanager
    def query(self, statement: str, values: list[Any]) -> Iterator[Any]:
        # DECLARE takes one query and nothing else, so no COMMIT can end the read-only transaction.
        with self._raw.cursor("qadra") as cursor:
            yield cursor.execute(statement, values)

    def rows(self, cursor: Any, most: int) -> Generator[Any]:
        if isinstance(cursor, psycopg.ServerCursor):  # its own `fetchone` would take a round trip for each row
            yield from self._raw.cursor().stream(f"FETCH FORWARD {most:d} FROM qadra")
        else:
            yield from super().rows(cursor, most)

    @contextmanager
    def write(self, write: Write, statement: str, values: list[Any], max_rows: int) -> Iterator[Any]:
        # The statistics include what triggers and foreign keys do. Behind a pooler they need not start at zero.
        [(before,)] = self.select(_ROWS_WRITTEN)
        if write.returns_rows:  # the write runs to its end, but a runaway's rows are not all sent
            statement = f"WITH qadra_written AS ({statement}) SELECT * FROM qadra_written LIMIT {max_rows + 1:d}"
        with self._raw.cursor() as cursor:
            # A binary result needs the extended protocol, which takes one statement only.
            yield cursor.execute(statement, values, binary=not write.returns_rows)
            own_rows = cursor.rowcount
        self._raw.execute("SET CONSTRAINTS ALL IMMEDIATE")  # or deferred triggers would run after the count
        [(after,)] = self.select(_ROWS_WRITTEN)
        self._changed_rows = max(own_rows, int(after - before))

    def changed_rows(self) -> int:
        return int(self._changed_rows)

    def product(self) -> str:
        return f"PostgreSQL {self._raw.info.parameter_status('server_version')}"

    def interrupt(self) -> None:
        if raw := self._raw:
            with suppress(psycopg.Error):
                raw.cancel_safe(timeout=CONNECT_SECONDS)

    def _connect(self, cleanup: ExitStack, *, writable: bool) -> Any:
        if isinstance(self._location, Endpoint):
            arguments = _sealed_arguments(self._location)
        else:
            arguments = dict(self.url.get_dialect()().create_connect_args(self.url)[1])
        ours = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8", "prepare_threshold": None}
        raw = psycopg.connect(**{**arguments, **ours, "autocommit": False})
        cleanup.enter_context(base.cut_after(self.seconds + base.GRACE_SECONDS, raw.fileno()))
        for name, loader in _LOADERS.items():
            raw.adapters.register_loader(name, loader)
        set_json_loads(_loads_exactly, raw)
        return raw

    def _begin(self, *, writable: bool) -> None:
        # Local to the transaction, so that a pooler hands none of it on. The guard reads strings the standard way.
        self._raw.read_only = None if writable else True
        self._raw.execute(
            "SELECT set_config('statement_timeout', %s, true), set_config('standard_conforming_strings', 'on', true), "
            "set_config('DateStyle', 'ISO', true)",
            [str(int(self.seconds * 1000) + 1)],
        )

    def _has_rolled_back(self, error: psycopg.Error) -> bool:
        # Class 08 is a pooler's report of a lost server, and 40003 means "statement completion unknown".
        is_answer = error.sqlstate is not None and not error.sqlstate.startswith(("08", "40003"))
        return is_answer and not self._is_lost()

    def _is_lost(self) -> bool:
        return bool(self._raw.closed)


def _sealed_arguments(endpoint: Endpoint) -> dict[str, Any]:
    """Return libpq's arguments for a tenant's database. It fills any gap from PG* variables and the home folder."""
    verifies = endpoint.parameters.get("sslmode") == "verify-full"
    return {
        "sslmode": "prefer",
        "channel_binding": "prefer",
        "application_name": "",
        "options": "",
        **endpoint.parameters,
        "host": ",".join([endpoint.host] * len(endpoint.addresses)),
        "hostaddr": ",".join(endpoint.addresses),
        "port": endpoint.port,
        "dbname": endpoint.database or endpoint.user,
        "user": endpoint.user,
        "password": endpoint.password,
        "passfile": _NO_FILE,
        "require_auth": "none,password,md5,scram-sha-256",  # and so no Kerberos ticket
        "gssencmode": "disable",
        "sslcertmode": "disable",
        # The libpq in psycopg's wheel looks for the system's certificates where it was built.
        "sslrootcert": (ssl.get_default_verify_paths().cafile or "system") if verifies else _NO_FILE,
        "sslcrl": _NO_FILE,
        "sslcrldir": "",
        "target_session_attrs": "any",
    }


def _or_text(loader: type[Loader]) -> type[Loader]:
    """Return a loader that gives PostgreSQL's own text for a value that Python's type cannot hold, such as infinity."""

    def load(self: Loader, data: Buffer) -> Any:
        try:
            return loader.load(self, data)
        except psycopg.DataError:
            return bytes(data).decode()

    return type(loader.__name__, (loader,), {"load": load})


class _IntervalLoader(Loader):
    """Gives a `timedelta` only for days and a time of day. It has no months, and would respell a sign or 36 hours."""

    def load(self, data: Buffer) -> timedelta | str:
        if not (plain := _PLAIN_INTERVAL.fullmatch(text := bytes(data).decode())):
            return text
        return timedelta(**{unit: float(amount) for unit, amount in plain.groupdict("0").items()})


def _loads_exactly(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Decimal)


_LOADERS: dict[str, type[Loader]] = {
    "date": _or_text(times.DateLoader),
    "time": _or_text(times.TimeLoader),
    "timetz": _or_text(times.TimetzLoader),
    "timestamp": _or_text(times.TimestampLoader),
    "timestamptz": _or_text(times.TimestamptzLoader),
    "interval": _IntervalLoader,
}
