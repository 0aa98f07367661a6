import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any

from django.conf import settings
from django.urls import get_resolver, reverse

from flows.engine.worker import Worker
from qadra.core import db, members
from qadra.core.commands import Command as BaseCommand
from qadra.core.errors import QadraError
from qadra.management import process
from qadra.management.demo import prepare as prepare_demo
from qadra.operations import secret_key


class Command(BaseCommand):
    help = "Serve the pages, the API and the WebSocket. Without REDIS_URL this process is the worker too."
    upgrades_database = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument("--demo", action="store_true", help="the first time, load the examples and run one")

    def handle(self, *, host: str, port: int, demo: bool, **options: Any) -> None:
        from daphne.endpoints import build_endpoint_description_strings

        from qadra.asgi import application
        from qadra.management.server import Server

        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        waiting = prepare_demo(sys.stdout) if demo else None
        if password := members.create_first_admin():
            self.say(
                f"\nCreated the first admin. This password is shown once.\n  user: admin\n  password: {password}\n"
            )

        def announce() -> None:
            if not server.abort_start:
                self.say(f"Qadra is at {url}/")
                if waiting:
                    path = reverse("execution", args=[waiting.id])
                    self.say(f"An expense report waits for your sign-off: {url}{path}")

        server: Server = Server(
            application,
            endpoints=[f"{spec}:backlog=2048" for spec in build_endpoint_description_strings(host=host, port=port)],
            ready_callable=announce,
            server_name="qadra",
        )
        get_resolver().url_patterns  # noqa: B018 - imports the views now, and not during the first request
        secret_key.warn_if_changed()
        db.release()
        process.prepare()
        with nullcontext() if settings.REDIS_URL else Worker():
            server.run()
        if server.abort_start or not server.listening_addresses:
            raise QadraError(f"cannot listen on {host}:{port}; choose another --host or --port")
