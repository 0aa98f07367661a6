"""What goes wrong in a fault run. Each fault returns once it has been undone."""

import signal
import time

from tests.graphs import asks, line
from tests.services import eventually

LONG_POSTGRES_SECONDS, LONG_REDIS_SECONDS = 140, 60


class Embedded:
    """One `qadra serve` on SQLite."""

    def __init__(self, qadra, chance, lease):
        self.qadra, self.chance, self.lease = qadra, chance, lease
        self.web = qadra.serve()
        self.faults = {self.kill_web: 1}
        self.handovers, self.refused_without_redis = [], 0
        self.outages = []
        """When PostgreSQL's long outages began and ended."""

    def kill_web(self):
        self.web.kill()
        self.web.wait()
        self.web = self.qadra.serve()


class Servers(Embedded):
    """Daphne, two Celery workers, PostgreSQL and Redis."""

    def __init__(self, qadra, chance, lease, postgres, redis):
        super().__init__(qadra, chance, lease)
        self.postgres, self.redis = postgres, redis
        self.workers = [qadra.worker(), qadra.worker()]
        self.api = qadra.member("otto", tenant="elsewhere")
        self.probe = self.api.save(line(asks()))
        self.faults = {
            self.kill_worker: 5,
            self.freeze_worker: 2,
            self.stop_worker: 2,
            self.kill_web: 2,
            self.kill_redis: 2,
            self.restart_postgres: 2,
        }

    def kill_worker(self):
        self._replace_worker(signal.SIGKILL)

    def stop_worker(self):
        self.handovers.append(self._replace_worker(signal.SIGTERM))

    def freeze_worker(self):
        worker = self.chance.choice(self.workers)
        worker.send_signal(signal.SIGSTOP)
        time.sleep(self.lease + 1.5)
        worker.send_signal(signal.SIGCONT)

    def kill_redis(self, seconds=0):
        """It comes back empty. Meanwhile a flow must start, ask and take its answer."""
        self.redis.stop(signal.SIGKILL)
        try:
            asking = self.api.until(self.api.start(self.probe), lambda now: now["waiting"])
            self.api.answer(asking, wait=0)
        except (AssertionError, TimeoutError):
            self.refused_without_redis += 1
        time.sleep(seconds)
        self.redis.start()

    def long_redis_outage(self):
        self.kill_redis(LONG_REDIS_SECONDS)

    def long_postgres_outage(self):
        began = time.time()
        self.postgres.stop(signal.SIGQUIT)
        time.sleep(LONG_POSTGRES_SECONDS)
        self.postgres.start()
        self.outages.append((began, time.time()))

    def restart_postgres(self):
        """Half the time without a checkpoint, so that it recovers from its log."""
        self.postgres.stop(self.chance.choice([signal.SIGINT, signal.SIGQUIT]))
        self.postgres.start()
        eventually(lambda: self.api.send("GET", "/me").is_success, 60)

    def _replace_worker(self, how):
        worker, began = self.workers.pop(self.chance.randrange(len(self.workers))), time.monotonic()
        worker.send_signal(how)
        worker.wait(60)
        took = time.monotonic() - began
        self.workers.append(self.qadra.worker())
        return took
