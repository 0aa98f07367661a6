"""Throwaway MariaDB and Prometheus servers."""

import json
import os
import signal
import subprocess
from functools import cache

import httpx
import pymysql

from tests.services import Server, program


class MariaDB(Server):
    stop_signal = signal.SIGKILL
    user = "nobody" if os.getuid() == 0 else None

    def __init__(self):
        self.program = program("mariadbd")
        super().__init__()
        self.options = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=4M"]
        self.options += ["--innodb-flush-method=nosync", "--character-set-server=utf8mb4"]
        setup = [program("mariadb-install-db"), *self.options, "--auth-root-authentication-method=normal"]
        subprocess.run(setup, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def command(self):
        return [self.program, *self.options, "--bind-address=127.0.0.1", f"--port={self.port}", "--socket=socket"]

    def is_ready(self):
        try:
            pymysql.connect(host="127.0.0.1", port=self.port, user="root").close()
        except pymysql.OperationalError:
            return False
        return True

    def url(self):
        return f"mysql://root@127.0.0.1:{self.port}/test"


@cache
def mariadb():
    return MariaDB().start()


class Prometheus(Server):
    """It scrapes a stand-in's /metrics, and takes its /read for a remote store, whose failure is a warning."""

    def __init__(self, service):
        self.program = program("prometheus")
        super().__init__()
        job = {"job_name": "shop", "static_configs": [{"targets": [service.url.removeprefix("http://")]}]}
        config = {
            "global": {"scrape_interval": "1s"},
            "scrape_configs": [job],
            "remote_read": [{"url": f"{service.url}/read", "read_recent": True}],
        }
        (self.folder / "prometheus.yml").write_text(json.dumps(config))
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self):
        return [self.program, f"--web.listen-address=127.0.0.1:{self.port}"]

    def is_ready(self):
        return super().is_ready() and httpx.get(f"{self.url}/-/ready").status_code == 200
