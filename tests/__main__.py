"""The whole suite: every test on SQLite, then those that use the database again on PostgreSQL."""

import os
import subprocess
import sys

from tests import services


def pytest(*arguments, **env):
    command = [sys.executable, "-m", "pytest", "-q", "-n", "auto", "--maxprocesses", "4", *arguments, *sys.argv[1:]]
    return subprocess.run([*command, "--dist", "worksteal"], env=os.environ | env).returncode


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
