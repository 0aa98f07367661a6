"""The whole suite: every test on SQLite, then those that use the database again on PostgreSQL."""

import os
import subprocess
import sys

from tests import services

PROCESSES = min((os.cpu_count() or 1) + 1, 4)  # more than the cores, as tests often wait for a server


def pytest(*arguments, **env):
    command = [sys.executable, "-m", "pytest", "-q", "-n", str(PROCESSES), "--dist", "worksteal"]
    return subprocess.run([*command, *arguments, *sys.argv[1:]], env=os.environ | env).returncode


def on_postgres():
    try:
        services.program("initdb")
    except services.Missing:
        print("SKIPPED: the run on PostgreSQL, which is not installed.")
        return int("QADRA_TEST_STRICT" in os.environ)
    print("On PostgreSQL:", flush=True)
    return pytest("-m", "database", QADRA_TEST_DATABASE="postgres")


print("On SQLite:", flush=True)
sys.exit(max(pytest(), on_postgres()))
