"""What processes use: CPU time, memory, and PostgreSQL's commits and statements."""

import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil
import psycopg

from tests import services

MB = 1024 * 1024
OBSERVER = "observer"
"""The role through which a benchmark looks into a database. Its statements are not counted."""


class CountingPostgres(services.Postgres):
    """A PostgreSQL that flushes each commit to disk, and counts statements."""

    def __init__(self):
        super().__init__(durable=True)

    def command(self):
        return [*super().command(), "-c", "shared_preload_libraries=pg_stat_statements"]

    def set_up(self):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE EXTENSION pg_stat_statements; CREATE ROLE {OBSERVER} LOGIN SUPERUSER")
            assert [connection.execute(f"SHOW {name}").fetchone() for name in ("fsync", "synchronous_commit")] == [
                ("on",),
                ("on",),
            ]
        return self

    def observe(self, url=None):
        return psycopg.connect(url or self.url(), user=OBSERVER, autocommit=True)


@dataclass
class Usage:
    seconds: float = 0
    cpu: dict[str, float] = field(default_factory=dict)
    """Seconds, by the name of the process."""
    commits: int = 0
    """Transactions that wrote something."""
    statements: int = 0
    """BEGIN and COMMIT are among them."""

    def describe(self, count):
        """The cost of each of `count` pieces of work."""
        parts = ", ".join(f"{name} {seconds / count * 1000:.2f}" for name, seconds in self.cpu.items())
        return (
            f"{sum(self.cpu.values()) / count * 1000:.2f} ms of CPU ({parts}), "
            f"{self.commits / count:.2f} commits and {self.statements / count:.2f} statements"
        )


@contextmanager
def measuring(processes, postgres=None, *, lists_statements=False):
    """A `Usage` that is filled in when the block ends. `processes` has a list of process ids for each name."""

    def cpu():
        return {name: sum(map(cpu_seconds, ids)) for name, ids in processes.items()} | {"client": time.process_time()}

    usage = Usage()
    with _counting(postgres, usage, lists_statements):
        before, began = cpu(), time.perf_counter()
        yield usage
        usage.seconds = time.perf_counter() - began
        usage.cpu = {name: seconds - before[name] for name, seconds in cpu().items()}


@contextmanager
def _counting(postgres, usage, lists_statements):
    if not postgres:
        yield
        return
    next_transaction = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
    counted = f"SELECT calls, total_exec_time, query FROM pg_stat_statements WHERE userid <> '{OBSERVER}'::regrole"
    with postgres.observe() as database:
        database.execute("SELECT pg_stat_statements_reset()")
        (first,) = database.execute(next_transaction).fetchone()
        yield
        usage.commits = database.execute(next_transaction).fetchone()[0] - first
        statements = database.execute(f"{counted} ORDER BY calls DESC").fetchall()
    usage.statements = sum(calls for calls, _, _ in statements)
    if lists_statements:
        for calls, milliseconds, text in statements[:20]:
            print(f"{calls:8,} calls {milliseconds:8,.0f} ms  {' '.join(text.split())[:150]}", file=sys.stderr)
        print(file=sys.stderr)


def family(pid):
    """A process and its descendants."""
    try:
        return [(process := psutil.Process(pid)), *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def cpu_seconds(pid):
    """The CPU time of a process and its descendants, with those that have ended."""
    total = 0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def own_children_cpu():
    """The CPU time of the processes that this one has started and seen end."""
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def megabytes(processes):
    """The resident memory of these processes together."""
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / MB


class OverTheCap(Exception):
    pass


class MemoryWatch:
    """Samples the resident memory of processes and their descendants, and kills them if together they pass a cap."""

    SAMPLE_SECONDS = 0.025
    LISTING_SECONDS = 0.5
    """How often it looks for new descendants, which costs far more than a sample."""

    def __init__(self, processes, cap_mb):
        self.processes, self.cap_mb, self.excess = processes, cap_mb, None
        self.stopping, self.thread = threading.Event(), threading.Thread(target=self._watch, daemon=True)
        self.reset()

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self.thread.join()
        if self.excess:
            raise OverTheCap(f"Qadra's processes held {self.excess:,.0f} MB, and the cap is {self.cap_mb:,} MB")

    def reset(self):
        """Forget the peaks so far. The result is the memory held at this moment."""
        self.peaks = {name: megabytes(members) for name, members in self._families().items()}
        self.peak = sum(self.peaks.values())
        return self.peak

    def _families(self):
        return {name: [each for pid in ids for each in family(pid)] for name, ids in self.processes.items()}

    def _watch(self):
        listed = 0
        while not self.stopping.wait(self.SAMPLE_SECONDS):
            if time.monotonic() - listed > self.LISTING_SECONDS:
                families, listed = self._families(), time.monotonic()
            held = {name: megabytes(members) for name, members in families.items()}
            for name, amount in held.items():
                self.peaks[name] = max(self.peaks[name], amount)
            self.peak = max(self.peak, total := sum(held.values()))
            if total > self.cap_mb:
                self.excess = total
                kill(self.processes)
                return


def kill(processes):
    """Kill these processes, and the sandboxes and parsers that they have started."""
    for process in [each for ids in processes.values() for pid in ids for each in family(pid)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
