"""Qadra as real processes, with a home of its own."""

import json
import os
import signal
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from tests import migrated, services
from tests.api import Api

ROOT = Path(__file__).resolve().parent.parent
_OF_THE_TEST_PROCESS = ("QADRA_", "DJANGO_", "DATABASE_URL", "REDIS_URL")


class Installation:
    """Embedded, unless `env` has DATABASE_URL and REDIS_URL. Change `env` before starting what should see it."""

    def __init__(self, folder, **env):
        self.folder, self.port, self.processes = folder, services.free_port(), []
        self.program = [sys.executable, str(ROOT / "manage.py")]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_OF_THE_TEST_PROCESS)}
        self.env = inherited | {"QADRA_HOME": str(folder / "home"), "QADRA_HTTP_ALLOW": "127.0.0.1"}
        self.env |= {"QADRA_ENV_FILE": os.devnull, **env}
        self.url = f"http://127.0.0.1:{self.port}"

    @classmethod
    def embedded(cls, folder, **env):
        """With its tables made already."""
        (folder / "home").mkdir(mode=0o700, parents=True)
        migrated.copy_sqlite(folder / "home" / "qadra.sqlite3")
        return cls(folder, **env)

    @classmethod
    def on_postgres(cls, folder, **env):
        return cls(folder, DATABASE_URL=migrated.new_postgres(), **env)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.kill()
            process.wait()

    def run(self, *arguments, expect=0, stdin=""):
        command = [*self.program, *map(str, arguments)]
        pipes = {"input": stdin, "capture_output": True, "encoding": self.env.get("PYTHONIOENCODING", "utf-8")}
        done = subprocess.run(command, env=self.env, cwd=self.folder, **pipes)
        assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def spawn(self, *arguments, ready=None):
        """A process whose output is in the file `process.log`. With `ready`, once that text is there."""
        log = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*self.program, *map(str, arguments)],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
            )
        process.log = log
        self.processes.append(process)
        if ready:
            services.eventually(lambda: ready in log.read_text() or process.poll() is not None, 90, ready)
            assert process.poll() is None, log.read_text()
        return process

    def serve(self):
        process = self.spawn("serve", "--port", self.port, ready="Qadra is at")
        services.eventually(lambda: services.is_listening(self.port))
        return process

    def worker(self, *arguments):
        return self.spawn("worker", *arguments, ready="is ready")

    def member(self, name="olive", *roles, tenant="default"):
        made = self.quick_json("token", "create", name, "--tenant", tenant, "--role", *(roles or ["admin"]))
        return Api(made["token"], self.url)

    def quick_json(self, *arguments):
        """For setting up: a command that must succeed, in a process that is kept for the next."""
        print(json.dumps([*map(str, arguments), "--json"]), file=self._commander.stdin, flush=True)
        return json.loads(json.loads(self._commander.stdout.readline()))

    @cached_property
    def _commander(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.processes.append(
            subprocess.Popen([sys.executable, "-m", "tests.commander"], env=self.env, cwd=ROOT, **pipes)
        )
        return self.processes[-1]

    def write(self, name, content):
        path = self.folder / name
        path.write_text(json.dumps(content))
        return path
