"""What the sessions of every database share: one connection, one transaction and a time limit."""

import os
import socket
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import islice
from typing import Any, ClassVar

from sqlalchemy import URL, make_url

from agents.sources.sql.endpoints import Endpoint
from agents.sources.sql.errors import DatabaseUnreachable, QueryFailed, QueryTimedOut
from agents.sources.sql.write_guard import Write
from agents.tools.contract import OutcomeUnknown

CONNECT_SECONDS = 10
GRACE_SECONDS = 10
"""How long past the time limit a server may stay silent before its connection is cut."""


class Session:
    """A connection to a database, which is opened once and never used again."""

    dialect: ClassVar[str]
    driver: ClassVar[str]
    driver_error: ClassVar[type[Exception]]
    placeholder: ClassVar[str] = "%s"

    def __init__(self, name: str, location: str | Endpoint, seconds: float) -> None:
        self.name, self.seconds, self._location = name, seconds, location
        self._deadline, self._is_stopped = time.monotonic() + seconds, False
        self._raw: Any = None

    @property
    def url(self) -> URL:
        """The URL that the system administrator gave, with the driver that Qadra uses."""
        assert isinstance(self._location, str)
        return make_url(self._location).set(drivername=self.driver)

    @contextmanager
    def open(self, *, writable: bool = False) -> Iterator[None]:
        """Connect and begin a transaction, which is read-only unless `writable`. Only `commit` keeps a change."""
        with ExitStack() as cleanup:
            try:
                self._raw = self._connect(cleanup, writable=writable)
            except Exception as error:  # a driver refuses a URL's unknown parameter with a TypeError
                message = f'cannot connect to the database "{self.name}": {self._cause(error)}'
                raise DatabaseUnreachable(message) from None
            self._deadline = time.monotonic() + self.seconds
            try:
                self.require_time()
                self._begin(writable=writable)
                yield
            except (self.driver_error, OverflowError) as error:
                self.require_time()
                if writable and self._is_lost():
                    raise DatabaseUnreachable(f'the database "{self.name}" was lost: {self._cause(error)}') from None
                raise QueryFailed(f"the database answered: {self._cause(error)}") from None
            finally:
                raw, self._raw = self._raw, None
                with suppress(self.driver_error):
                    raw.close()

    def select(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run a query of Qadra's own, and return all its rows."""
        cursor = self._raw.cursor()
        cursor.execute(statement, values)
        return list(cursor.fetchall())

    def query(self, statement: str, values: list[Any]) -> AbstractContextManager[Any]:
        """Run a single query. Its cursor fetches rows only as they are asked for."""
        raise NotImplementedError

    def rows(self, cursor: Any, most: int) -> Generator[Any]:
        """Yield a cursor's first rows, holding one at a time."""
        yield from islice(iter(cursor.fetchone, None), most)

    def write(self, write: Write, statement: str, values: list[Any], max_rows: int) -> AbstractContextManager[Any]:
        """Run a write, and give the cursor of the rows that it returns."""
        raise NotImplementedError

    def changed_rows(self) -> int:
        """Return how many rows the write has changed. Ask once its cursor is closed."""
        raise NotImplementedError

    def commit(self) -> None:
        """Commit. A driver's error comes out only if the transaction has certainly been rolled back."""
        self.require_time()
        try:
            self._commit()
        except self.driver_error as error:
            if self._has_rolled_back(error):
                raise
            raise OutcomeUnknown(
                f'the database "{self.name}" did not confirm the commit ({self._cause(error)}), '
                "so the rows may or may not have changed; check them before you try again"
            ) from None

    def roll_back(self) -> None:
        """Undo the write. A server does the same by itself when the connection is lost."""
        with suppress(self.driver_error):
            self._raw.rollback()

    def product(self) -> str:
        """Return the database's name and version."""
        raise NotImplementedError

    def stop(self) -> None:
        """Let nothing further start, a commit least of all. This does not block, and any thread may call it."""
        self._is_stopped = True

    def interrupt(self) -> None:
        """Ask the server to end the running statement. This is called from another thread."""

    def is_out_of_time(self) -> bool:
        return self._is_stopped or time.monotonic() >= self._deadline

    def require_time(self) -> None:
        if self.is_out_of_time():
            raise QueryTimedOut(f"the query was stopped after {self.seconds:g} s") from None

    def _connect(self, cleanup: ExitStack, *, writable: bool) -> Any:
        raise NotImplementedError

    def _begin(self, *, writable: bool) -> None:
        raise NotImplementedError

    def _commit(self) -> None:
        self._raw.commit()

    def _has_rolled_back(self, error: Any) -> bool:
        """Return whether this error of a commit is the database's own word that it did not commit."""
        raise NotImplementedError

    def _is_lost(self) -> bool:
        return False

    def _cause(self, error: Exception) -> str:
        # PostgreSQL quotes the line, with the cursor's declaration in it.
        lines = [line.strip() for line in str(error.args[-1] if error.args else error).splitlines()]
        return " ".join(line for line in lines if not line.startswith(("LINE ", "^")))[:1000]


@contextmanager
def cut_after(seconds: float, descriptor: int) -> Iterator[None]:
    """Shut a socket down unless the block ends in time, so that no server can keep one of the threads for ever."""

    def cut() -> None:
        with suppress(OSError):
            copy.shutdown(socket.SHUT_RDWR)

    # The driver may close its descriptor at any time, and the number would then be another socket's.
    with socket.socket(fileno=os.dup(descriptor)) as copy:
        timer = threading.Timer(seconds, cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
