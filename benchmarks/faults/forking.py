"""Starting servers and workers by forking a process that has made their imports, which take most of a fault's time."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from importlib import import_module

import psutil

from tests import services
from tests.installation import ROOT, Installation

SLOW_IMPORTS = (
    *("qadra.urls", "celery.apps.worker", "kombu.transport.redis", "twisted.web.http", "qadra.connections.http"),
    *("agents.sources.mcp.client", "qadra.llm.tool_calling", "pydantic_ai.models.openai", "openai.resources"),
)


class Forked(psutil.Process):
    """Stands in for a `Popen`."""

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            super().kill()


class ForkingInstallation(Installation):
    def spawn(self, *arguments, ready=None):
        log = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        log.touch()
        print(json.dumps([str(log), *map(str, arguments)]), file=self._parent.stdin, flush=True)
        self.processes.append(process := Forked(int(self._parent.stdout.readline())))
        services.eventually(lambda: ready in log.read_text() or not process.is_running(), 90, ready)
        assert process.is_running(), log.read_text()
        return process

    def __exit__(self, *exception):
        self.processes.reverse()  # the parent last, since it reaps the others
        super().__exit__(*exception)

    @cached_property
    def _parent(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.processes.append(subprocess.Popen([sys.executable, "-m", __name__], env=self.env, cwd=ROOT, **pipes))
        return self.processes[-1]


def _fork_on_request():
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "qadra.settings"
    django.setup()
    for name in SLOW_IMPORTS:
        import_module(name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for request in sys.stdin:
        log, *sys.argv[1:] = json.loads(request)
        if pid := os.fork():
            print(pid, flush=True)
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        output = os.open(log, os.O_WRONLY | os.O_APPEND)
        for descriptor in (1, 2):
            os.dup2(output, descriptor)
        return import_module("qadra.cli").main()
    return None


if __name__ == "__main__":
    _fork_on_request()
