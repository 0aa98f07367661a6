"""A real Gitea, with one user and their token."""

import os
import signal
import subprocess

import httpx

from tests import services

USER = "gina"

_SETTINGS = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[git]
HOME_PATH = {folder}
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


class Gitea(services.Server):
    stop_signal = signal.SIGKILL  # asked to stop, it waits up to a minute for its queues
    user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root

    def __init__(self):
        self.program = services.program("gitea")
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        (settings := self.folder / "app.ini").write_text(_SETTINGS.format(folder=self.folder, port=self.port))
        settings.chmod(0o666)  # it adds its own keys
        self._run("migrate")
        person = ["--username", USER, "--email", f"{USER}@example.com", "--random-password"]
        self._run("admin", "user", "create", *person, "--must-change-password=false")
        self.token = self._run("admin", "user", "generate-access-token", "--username", USER, "--scopes", "all", "--raw")

    def command(self, *arguments):
        where = ["--work-path", self.folder, "--config", self.folder / "app.ini"]
        return ["env", f"HOME={self.folder}", self.program, *where, *(arguments or ["web"])]

    def api(self, method, path, **options):
        headers = {"Authorization": f"token {self.token}"}
        reply = httpx.request(method, f"{self.url}/api/v1{path}", headers=headers, timeout=60, **options)
        return reply.raise_for_status().json()

    def _run(self, *arguments):
        done = subprocess.run(self.command(*arguments), user=self.user, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip().rpartition("\n")[2]
