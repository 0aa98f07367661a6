"""PostgreSQL as companies run it: behind PgBouncer, and with a vendor's build of pgvector."""

import json
import subprocess
import sys

import psycopg
import pytest

from tests import services
from tests.api import at_once
from tests.graphs import asks, line, node, sets
from tests.installation import ROOT, Installation
from tests.services import eventually
from tests.tools.bare import at, use

SESSION = """
import django, json; django.setup()
from django.db import connection
from qadra.core import db
with db.writing():
    for _ in range(10):
        [(timeout,)] = db.sql("SELECT current_setting(%s)", "idle_in_transaction_session_timeout")
    [(prepared,)] = db.sql("SELECT count(*) > 0 FROM pg_prepared_statements")
with connection.chunked_cursor() as cursor:
    print(json.dumps({"timeout": timeout, "prepares": prepared, "streams": hasattr(cursor, "name")}))
"""


def session_of(folder, url):
    """What a transaction of Qadra's is like on this database."""
    env = Installation(folder, DATABASE_URL=url, QADRA_LEASE_SECONDS="7", DJANGO_SETTINGS_MODULE="qadra.settings").env
    done = subprocess.run([sys.executable, "-c", SESSION], env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture
def small_pooler():
    """It has two server connections for a database, and hands each on as the last client left it."""
    pooler = services.PgBouncer(keeps_sessions=True, pool_size=2).start()
    yield pooler
    pooler.remove()


def test_a_direct_connection_prepares_statements_and_limits_an_idle_transaction(tmp_path):
    url = services.postgres().url()
    assert session_of(tmp_path, url) == {"timeout": "7s", "prepares": True, "streams": True}
    own = f"{url}?prepare_threshold=100&options=-c%20idle_in_transaction_session_timeout%3D9000"
    assert session_of(tmp_path, own) == {"timeout": "9s", "prepares": False, "streams": True}


def test_through_pgbouncer_an_idle_transaction_is_limited_too_and_nothing_stays_in_the_session(tmp_path, small_pooler):
    url = small_pooler.before(services.postgres().new_database())
    assert session_of(tmp_path, url) == {"timeout": "7s", "prepares": False, "streams": False}
    assert run(url, "SHOW idle_in_transaction_session_timeout") == [("0",)]


def test_processes_that_start_together_through_pgbouncer_migrate_once_and_run_a_flow(tmp_path, redis, small_pooler):
    direct = services.postgres().new_database()
    run(direct, f"ALTER DATABASE {direct.rpartition('/')[2]} SET timezone = 'Asia/Tokyo'")
    with Installation(tmp_path, DATABASE_URL=small_pooler.before(direct), REDIS_URL=redis.url()) as qadra:
        with psycopg.connect(direct, autocommit=True) as migrating:  # a process that began first, and then died
            migrating.execute("SELECT pg_advisory_lock(%s)", [int.from_bytes(b"qadra")])
            started = [qadra.spawn("serve", "--port", qadra.port), qadra.spawn("worker")]
            eventually(lambda: all("is migrating" in process.log.read_text() for process in started), 90)
            assert run(direct, "SELECT to_regclass('django_migrations')") == [(None,)]
        for process, ready in zip(started, ["Qadra is at", "is ready"], strict=True):
            eventually(lambda: ready in process.log.read_text() or process.poll() is not None, 90)  # noqa: B023
            assert process.poll() is None, process.log.read_text()
        api = qadra.member()
        flow = api.save(line(node("Map", items=list(range(8)), flow=line(sets(a=1))), asks()))
        for paused in at_once(*[lambda: api.run(flow)] * 3):
            assert api.answer(paused)["status"] == "completed"
        held = "SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()"
        assert run(direct, f"{held} WHERE locktype = 'advisory'") == []


def test_the_sql_tools_work_on_a_connection_to_pgbouncer_and_leave_nothing_in_its_sessions(small_pooler):
    url = small_pooler.before(services.postgres().new_database())
    run(url, "; ".join(f"CREATE TABLE t{n} AS SELECT {n} AS n" for n in range(8)))
    for _ in range(3):
        assert len(use("sql_schema", at(url))["tables"]) == 8
        assert use("sql_query", at(url), sql="SELECT n FROM t7")["rows"] == [[7]]
    left = "SELECT current_setting('statement_timeout'), current_setting('transaction_read_only'), count(*)"
    assert run(url, f"{left} FROM pg_prepared_statements") == [("0", "off", 0)]


@pytest.mark.parametrize(("version", "is_used"), [("0.8.0.google-3", True), ("0.7.4.google-1", False)])
def test_the_first_migration_reads_a_vendors_version_of_pgvector(tmp_path, version, is_used):
    url = services.postgres().new_database()
    if not run(url, "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        raise services.Missing("pgvector is not installed")
    run(url, f"CREATE EXTENSION vector; UPDATE pg_extension SET extversion = '{version}' WHERE extname = 'vector'")
    Installation(tmp_path, DATABASE_URL=url).run("migrate", "knowledge", "--skip-checks")
    assert run(url, "SELECT to_regclass('knowledge_neighbours') IS NOT NULL") == [(is_used,)]
