"""Throwaway MariaDB and Prometheus servers."""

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
    """It scrapes nothing, and holds what `record` sends it."""

    def __init__(self):
        self.program = program("prometheus")
        super().__init__()
        (self.folder / "prometheus.yml").write_text("scrape_configs: []")
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self):
        return [self.program, f"--web.listen-address=127.0.0.1:{self.port}", "--web.enable-otlp-receiver"]

    def is_ready(self):
        return super().is_ready() and httpx.get(f"{self.url}/-/ready").status_code == 200

    def record(self, name, samples, **labels):
        """`samples` has a value for each Unix time."""
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in labels.items()]
        points = [
            {"timeUnixNano": at * 10**9, "asDouble": value, "attributes": attributes} for at, value in samples.items()
        ]
        metrics = [{"scopeMetrics": [{"metrics": [{"name": name, "gauge": {"dataPoints": points}}]}]}]
        httpx.post(f"{self.url}/api/v1/otlp/v1/metrics", json={"resourceMetrics": metrics}).raise_for_status()
