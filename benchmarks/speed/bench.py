"""One Qadra on PostgreSQL and Redis, with Daphne and one Celery worker, and what the measurements share."""

import threading
from contextlib import contextmanager
from datetime import datetime

import psutil
import psycopg

from tests import services
from tests.api import Api
from tests.installation import Installation

MB = 1024 * 1024


class Bench:
    def __init__(self, postgres, qadra):
        self.postgres, self.qadra = postgres, qadra
        self.web, self.worker = qadra.serve(), qadra.worker()
        self.api = qadra.member()
        self.database = psycopg.connect(qadra.env["DATABASE_URL"], autocommit=True, application_name="benchmark")
        assert (self.value("SHOW synchronous_commit"), self.value("SHOW fsync")) == ("on", "on")

    def client(self):
        return Api(self.api.token, self.qadra.url)

    def value(self, query, *parameters):
        return self.database.execute(query, parameters or None).fetchone()[0]

    def seconds(self, flow, input=None, api=None, output=None):
        """From when the API accepted an execution to when it completed."""
        done = (api or self.api).start(flow, input, wait=85)
        assert done["status"] == "completed", (done["status"], done["error"])
        assert output in (None, done["output"]), done["output"]
        return (
            datetime.fromisoformat(done["completed_at"]) - datetime.fromisoformat(done["created_at"])
        ).total_seconds()

    def wait_until_completed(self, flow, count):
        ended = "SELECT count(*) FROM flow_executions WHERE flow_id = %s AND status = 'completed'"
        services.eventually(lambda: self.value(ended, flow["id"]) >= count, 300)

    @contextmanager
    def peaks(self):
        """The most connections that Qadra held, and the most memory that its worker did."""
        seen, over = {"connections": 0, "mb": 0}, threading.Event()
        held = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = ''"

        def watch():
            while not over.wait(0.1):
                seen["connections"] = max(
                    seen["connections"], self.value(f"{held} AND backend_type = 'client backend'")
                )
                seen["mb"] = max(seen["mb"], megabytes(self.worker))

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield seen
        finally:
            over.set()
            watcher.join()


def megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / MB


@contextmanager
def running(folder, **env):
    postgres, redis = services.Postgres(durable=True).start(), services.Redis().start()
    env |= {"QADRA_MAX_STEPS": "100000000", "QADRA_RATE_LIMIT": "1000000/min"}
    with Installation(folder, DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url(), **env) as qadra:
        yield Bench(postgres, qadra)
