"""Throwaway servers on loopback. Each lasts as long as the process that asked for it."""

import atexit
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path
from uuid import uuid4

import psycopg


class Missing(Exception):
    """A test that meets this is skipped."""


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, debian), "/usr/sbin"])):
        return found
    raise Missing(f"{name} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=30, what=None):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what or 'a condition'}")
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    stop_signal = signal.SIGTERM
    user = None

    def __init__(self):
        self.port, self.process = free_port(), None
        self.folder = Path(tempfile.mkdtemp(prefix="qadra-test-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        atexit.register(self.remove)

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        return is_listening(self.port)

    def start(self):
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, user=self.user, cwd=self.folder, start_new_session=True
            )
        eventually(lambda: self.process.poll() is not None or self.is_ready(), 60, type(self).__name__)
        assert self.process.poll() is None, log.read_text()
        return self

    def stop(self, how=None):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how or self.stop_signal)
            self.process.wait(60)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Server):
    stop_signal = signal.SIGQUIT
    user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root

    def __init__(self, *, durable=False):
        self.bin, self.durable = Path(program("initdb")).resolve().parent, durable
        super().__init__()
        setup = [self.bin / "initdb", "-D", "data", "-U", "qadra", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*setup, "--locale=C"], user=self.user, cwd=self.folder, check=True, capture_output=True)

    def command(self):
        listen = ["-h", "127.0.0.1", "-p", str(self.port), "-k", str(self.folder)]
        return [self.bin / "postgres", "-D", "data", *listen, "-c", f"fsync={self.durable}"]

    def is_ready(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True

    def url(self, database="postgres"):
        return f"postgresql://qadra@127.0.0.1:{self.port}/{database}"

    def new_database(self, like=None):
        name = f"db_{uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {(like or 'template1').rpartition('/')[2]}")
        return self.url(name)


class PgBouncer(Server):
    """In transaction mode, before the shared PostgreSQL.

    Unless it `keeps_sessions`, it resets a server's session after each transaction. Whatever relies on a session then
    fails every time, and not only under load.
    """

    user = Postgres.user

    def __init__(self, *, keeps_sessions=False, pool_size=20):
        self.program = program("pgbouncer")
        super().__init__()
        (self.folder / "users").write_text('"qadra" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres().port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
            f"server_reset_query_always = {int(not keeps_sessions)}\n"
        )

    def command(self):
        return [self.program, "pgbouncer.ini"]

    def before(self, url):
        """The address, through this pooler, of a database of the shared PostgreSQL."""
        return url.replace(f":{postgres().port}/", f":{self.port}/")


class Redis(Server):
    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"


class S3(Server):
    """SeaweedFS, with its telemetry off. It takes only these keys. A second write waits until it is 15 s old."""

    stop_signal = signal.SIGKILL  # or it lingers for ten seconds
    access_key, secret_key = "qadra", "a-secret-of-the-tests"

    def __init__(self):
        super().__init__()
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        self.ports = {"s3.port": self.port} | {name: free_port() for name in (*names, "s3.port.grpc")}

    def command(self):
        keys = [{"accessKey": self.access_key, "secretKey": self.secret_key}]
        identity = {"name": "qadra", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        return [
            program("weed"),
            *["server", "-s3", "-dir=.", "-s3.config=s3.json"],
            *["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"],
            *["-master.volumeSizeLimitMB=1024", "-volume.max=1", "-volume.minFreeSpace=0", "-s3.port.iceberg=0"],
            *(f"-{name}={port}" for name, port in self.ports.items()),
        ]

    def remove(self):
        super().remove()
        for port in self.ports.values():
            for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                path.unlink(missing_ok=True)

    def url(self):
        return f"http://127.0.0.1:{self.port}"


def self_signed(folder, name="IP:127.0.0.1"):
    """Writes `certificate.pem` and `key.pem` for `name`, and gives the certificate's path."""
    certificate = folder / "certificate.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=qadra-test -keyout key.pem"
    command = [program("openssl"), *request.split(), "-addext", f"subjectAltName={name}", "-out", certificate]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return certificate


class TlsRedis(Redis):
    """It speaks only TLS. Its `certificate` is self-signed, for `name`."""

    def __init__(self, name="IP:127.0.0.1"):
        super().__init__()
        self.certificate = self_signed(self.folder, name)

    def command(self):
        tls = f"--port 0 --tls-port {self.port} --tls-auth-clients no --tls-key-file key.pem"
        return [*super().command(), *tls.split(), "--tls-cert-file", self.certificate]

    def url(self):
        return f"rediss://127.0.0.1:{self.port}/0"


@cache
def postgres():
    """The one that this process's tests share."""
    return Postgres().start()


@cache
def pgbouncer():
    """The one that this process's tests share."""
    return PgBouncer().start()
