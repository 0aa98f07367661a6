"""Throwaway installations for the rows of a benchmark: real processes, which share one PostgreSQL."""

import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from benchmarks.harness import usage
from tests import services
from tests.installation import Installation

MEMORY_CAP_MB = 2048
POLL_SECONDS = 0.05


@dataclass
class Lab:
    folder: Path
    scale: float = 1
    rounds: int = 3
    memory_cap_mb: int = MEMORY_CAP_MB
    lists_statements: bool = False

    def size(self, full, least=1):
        return max(least, round(full * self.scale))

    @cached_property
    def postgres(self):
        return usage.CountingPostgres().start().set_up()

    @contextmanager
    def qadra(self, *, workers=1, **settings):
        """Daphne and Celery workers, with a database and a Redis of their own. With no workers, it is embedded."""
        with ExitStack() as stack:
            redis = None
            if workers:
                stack.callback((redis := services.Redis().start()).remove)
                settings |= {"DATABASE_URL": self.postgres.new_database(like=self._migrated), "REDIS_URL": redis.url()}
            installation = stack.enter_context(Installation(self.new_folder(), **settings))
            qadra = Qadra(self, installation, redis, workers)
            stack.callback(usage.kill, qadra.processes)
            qadra.memory = stack.enter_context(usage.MemoryWatch(qadra.processes, self.memory_cap_mb))
            try:
                yield qadra
            except Exception:
                for process in (qadra.web, *qadra.workers):
                    print(f"The end of {process.log.name}:\n{process.log.read_text()[-1500:]}", file=sys.stderr)
                raise

    def measuring(self, processes):
        """Measure these processes, PostgreSQL and this process, which is the client."""
        processes = processes | {"PostgreSQL": [self.postgres.process.pid]}
        return usage.measuring(processes, self.postgres, lists_statements=self.lists_statements)

    def new_folder(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%H%M%S-"), dir=self.folder))

    @cached_property
    def _migrated(self):
        Installation(self.new_folder(), DATABASE_URL=(url := self.postgres.new_database())).run("flow", "list")
        return url


class Qadra:
    """One running installation. `api` is an admin of its default tenant."""

    memory: usage.MemoryWatch

    def __init__(self, lab, installation, redis, workers):
        self.lab, self.installation, self.redis, self.url = lab, installation, redis, installation.url
        self.web = installation.serve()
        self.workers = [installation.worker() for _ in range(workers)]
        self.processes = {"web": [self.web.pid]} | ({"worker": [each.pid for each in self.workers]} if workers else {})
        self.member = installation.member
        self.api = self.member()

    @cached_property
    def database(self):
        return self.lab.postgres.observe(self.installation.env["DATABASE_URL"])

    def value(self, query, *parameters):
        return self.database.execute(query, parameters or None).fetchone()[0]

    def measuring(self):
        if self.redis:
            return self.lab.measuring(self.processes | {"Redis": [self.redis.process.pid]})
        return usage.measuring(self.processes)

    def complete(self, flow, input=None, api=None):
        """Run an execution, which must complete."""
        api = api or self.api
        execution = api.run(flow, input)
        while execution["status"] in ("pending", "running"):
            execution = api.rested(execution)
        assert execution["status"] == "completed", (execution["status"], execution["error"])
        return execution

    def seconds(self, flow, input=None, api=None, output=None):
        """The time from when the API accepted an execution to when it completed."""
        done = self.complete(flow, input, api)
        assert output in (None, done["output"]), done["output"]
        accepted, completed = (datetime.fromisoformat(done[name]) for name in ("created_at", "completed_at"))
        return (completed - accepted).total_seconds()

    def wait_until_completed(self, flow, count):
        """Ask the database, since asking the API for each execution would cost more than running it."""
        of_flow = f"SELECT count(*) FROM flow_executions WHERE flow_id = '{flow['id']}' AND status"
        wait_until_none(self.database, f"{of_flow} IN ('pending', 'running')")
        assert (completed := self.value(f"{of_flow} = 'completed'")) == count, f"{completed} of {count} completed"


def wait_until_none(database, counting):
    while database.execute(counting).fetchone()[0]:
        time.sleep(POLL_SECONDS)


def timed(call):
    """The seconds that a call takes."""
    began = time.perf_counter()
    call()
    return time.perf_counter() - began
