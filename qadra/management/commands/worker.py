import os
import socket
import sys
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from flows.engine.worker import Worker
from qadra.core import db
from qadra.core.commands import Command as BaseCommand
from qadra.core.errors import Invalid
from qadra.management import process
from qadra.operations import secret_key


class Command(BaseCommand):
    help = "Run a Celery worker with the periodic sweep. Any number may run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        meaning = "executions that it holds at once (default: %(default)s)"
        parser.add_argument("--concurrency", type=int, default=settings.QADRA_CONCURRENCY, help=meaning)

    def handle(self, *, concurrency: int, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise Invalid("a worker needs REDIS_URL. Without Redis, `qadra serve` is the worker too.")
        if concurrency < 1:
            raise Invalid("--concurrency must be at least 1")
        from celery import signals

        from qadra.celery import app

        secret_key.warn_if_changed()
        db.release()
        process.prepare()
        with Worker(concurrency=concurrency, embedded=False) as worker:
            signals.worker_ready.connect(lambda **_: self.say("Qadra's worker is ready."), weak=False)
            signals.worker_shutting_down.connect(lambda **_: worker.hand_over(), weak=False)
            # A task only passes ids to the worker's intake, so it needs no pool.
            celery = app.Worker(
                hostname=f"qadra-{os.getpid()}@{socket.gethostname()}",
                pool_cls="solo",
                quiet=True,
                without_gossip=True,
                without_heartbeat=True,
                without_mingle=True,
            )
            celery.start()
        sys.exit(celery.exitcode)
