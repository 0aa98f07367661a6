"""Real, empty databases for the tests of the SQL tools, and a relay that can lose what passes through it."""

import socket
import socketserver
import sqlite3
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from select import select
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg
import pymysql

from tests import services
from tests.tools import servers

DIALECTS = ("sqlite", "postgres", "mysql")


@dataclass
class Database:
    dialect: str
    url: str

    @property
    def name(self):
        return self.url.rpartition("/")[2]

    def connect(self):
        """The driver's own connection, which commits each statement."""
        if self.dialect == "sqlite":
            return sqlite3.connect(self.url.removeprefix("sqlite:///"), isolation_level=None)
        if self.dialect == "postgres":
            return psycopg.connect(self.url, autocommit=True)
        port = urlsplit(self.url).port
        return pymysql.connect(host="127.0.0.1", port=port, user="root", database=self.name, autocommit=True)

    def run(self, *statements):
        """The rows of the last statement."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return [list(row) for row in cursor.fetchall()] if cursor.description else None


def new(dialect, folder=None):
    if dialect == "sqlite":
        return Database(dialect, f"sqlite:///{folder}/{uuid4().hex}.db")
    if dialect == "postgres":
        return Database(dialect, services.postgres().new_database())
    shared = Database(dialect, servers.mariadb().url())
    shared.run(f"CREATE DATABASE {(name := f'db_{uuid4().hex}')}")
    return Database(dialect, f"{shared.url.rpartition('/')[0]}/{name}")


@contextmanager
def losing_reply(url, word, *, stays_open=False):
    """Gives a URL through a relay. The server gets the first request that holds `word`, and its reply is dropped."""
    port = urlsplit(url).port

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
                is_losing = False
                while data := (source := select([self.request, server], [], [])[0][0]).recv(65536):
                    if source is self.request:
                        is_losing |= word in data
                        server.sendall(data)
                    elif not is_losing:
                        self.request.sendall(data)
                    elif not stays_open:
                        return

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        try:
            in_the_clear = "?ssl_disabled=1" if url.startswith("mysql") else ""
            yield url.replace(f":{port}/", f":{relay.server_address[1]}/") + in_the_clear
        finally:
            relay.shutdown()
