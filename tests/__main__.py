"""Every test on SQLite, then those of storage again on PostgreSQL, then the engine's through PgBouncer.

With QADRA_TEST_ALL_ON_POSTGRES, as in CI, every test that uses the database is repeated on PostgreSQL.
"""

import os
import subprocess
import sys

from tests import services

PROCESSES = min((os.cpu_count() or 1) + 1, 4)  # more than the cores, as tests often wait for a server
ON_POSTGRES = ["tests/core", "tests/flows", "tests/knowledge", "tests/oauth", "tests/release"]
if os.environ.get("QADRA_TEST_ALL_ON_POSTGRES"):
    ON_POSTGRES = []
THROUGH_PGBOUNCER = [
    *(f"tests/flows/test_{name}.py" for name in ("children", "cost", "failures", "leases", "questions")),
    "tests/core/test_jobs.py",
    "tests/oauth/test_processes.py",
    "tests/knowledge/test_search.py::test_reindex_goes_over_to_another_model",
]


def pytest(*arguments, **env):
    command = [sys.executable, "-m", "pytest", "-q", "-n", str(PROCESSES), "--dist", "worksteal"]
    return subprocess.run([*command, *arguments, *sys.argv[1:]], env=os.environ | env).returncode


def on(database, title, programs, *arguments):
    try:
        for name in programs:
            services.program(name)
    except services.Missing as missing:
        print(f"SKIPPED: the run on {title}, as {missing}.")
        return int("QADRA_TEST_STRICT" in os.environ)
    print(f"On {title}:", flush=True)
    return pytest("-m", "database", *arguments, QADRA_TEST_DATABASE=database)


print("On SQLite:", flush=True)
sys.exit(
    max(
        pytest(),
        on("postgres", "PostgreSQL", ["initdb"], *ON_POSTGRES),
        on("pgbouncer", "PostgreSQL behind PgBouncer", ["initdb", "pgbouncer"], *THROUGH_PGBOUNCER),
    )
)
