"""The same work on DBOS: a workflow whose steps each add one to a number.

Each function that measures makes a database, starts DBOS in a process of its own, warms it up, and gives the `Usage` of
the work. DBOS has its default settings, but that its queue is polled every 10 ms, a hundred times as often.
"""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

from benchmarks.harness import apart, clients
from benchmarks.harness.lab import wait_until_none
from tests import services

NAME = "benchmark"
TOKEN = "a-token-of-the-benchmark"
WARM_UP = 50


def steps(lab, workflows, steps_each, ballast=""):
    """Workflows that are all started at once, within DBOS's process."""
    with _launched(lab) as dbos:
        dbos.process.call(_run_at_once, dbos.url, workflows, max(2, WARM_UP // workflows), ballast)
        with lab.measuring({"DBOS": [dbos.process.pid]}) as usage:
            dbos.process.call(_run_at_once, dbos.url, workflows, steps_each, ballast)
    return usage


def queue(lab, count, steps_each):
    """Workflows that threads of DBOS's own process put on its queue, with no HTTP and no token."""
    with _launched(lab, with_queue=True) as dbos:
        return _drained(lab, dbos, {}, lambda many: dbos.process.call(_enqueue, dbos.url, many, steps_each), count)


def behind_http(lab, count, steps_each):
    """Workflows that a web process puts on the queue of a worker process, once it has looked up the caller's token."""
    with _launched(lab, with_queue=True) as dbos, apart.process() as web:
        dbos.database.execute("CREATE TABLE tokens (digest text PRIMARY KEY, name text)")
        dbos.database.execute("INSERT INTO tokens VALUES (%s, 'olive')", [_digest(TOKEN)])
        web.begin(_serve, dbos.url, port := services.free_port())
        services.eventually(lambda: services.is_listening(port), 60, "DBOS's web process")

        def post(many):
            clients.post_many(f"http://127.0.0.1:{port}/execute", TOKEN, {"steps": steps_each}, many)

        return _drained(lab, dbos, {"web": [web.pid]}, post, count)


@contextmanager
def _launched(lab, *, with_queue=False):
    url = lab.postgres.new_database()
    with apart.process() as process, lab.postgres.observe(url) as database:
        process.call(_start, url, with_queue)
        yield SimpleNamespace(url=url, process=process, database=database)


def _drained(lab, dbos, other_processes, enqueue, count):
    workflows = "SELECT count(*) FROM dbos.workflow_status WHERE status"

    def run(many):
        enqueue(many)
        wait_until_none(dbos.database, f"{workflows} IN ('ENQUEUED', 'PENDING')")

    run(WARM_UP)
    with lab.measuring(other_processes | {"DBOS": [dbos.process.pid]}) as usage:
        run(count)
    assert dbos.database.execute(f"{workflows} = 'SUCCESS'").fetchone() == (WARM_UP + count,)
    return usage


def _digest(token):
    return hashlib.sha256(token.encode()).hexdigest()


# The rest runs in DBOS's processes.


@cache
def _workflow(url):
    from dbos import DBOS

    DBOS(config={"name": NAME, "system_database_url": url, "log_level": "ERROR"})

    @DBOS.step()
    def add(n):
        return n + 1

    @DBOS.workflow(name="count_to")
    def count_to(last, ballast=""):
        n = 0
        while n < last:
            n = add(n)
        return n

    DBOS.launch()
    return count_to


@cache
def _queue():
    from dbos import DBOS

    return DBOS.register_queue(NAME, polling_interval_sec=0.01)


def _start(url, with_queue):
    _workflow(url)
    if with_queue:
        _queue()


def _run_at_once(url, workflows, last, ballast):
    with ThreadPoolExecutor(workflows) as pool:
        assert set(pool.map(lambda _: _workflow(url)(last, ballast), range(workflows))) == {last}


def _enqueue(url, count, last):
    with ThreadPoolExecutor(clients.CLIENTS) as pool:
        list(pool.map(lambda _: _queue().enqueue(_workflow(url), last), range(count)))


def _serve(url, port):
    """Starlette on Uvicorn, with one query for the token and no middleware."""
    import uvicorn
    from dbos import DBOSClient
    from psycopg_pool import ConnectionPool
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    client = DBOSClient(system_database_url=url, system_database_pool_size=clients.CLIENTS, application_name=NAME)
    pool = ConnectionPool(url, max_size=clients.CLIENTS, kwargs={"autocommit": True}, open=True)

    def start(token, last):
        with pool.connection() as connection:
            if not connection.execute("SELECT name FROM tokens WHERE digest = %s", [_digest(token)]).fetchone():
                return JSONResponse({"error": "unknown token"}, 401)
        handle = client.enqueue({"workflow_name": "count_to", "queue_name": NAME}, last)
        return JSONResponse({"id": handle.get_workflow_id()}, 202)

    async def execute(request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return await run_in_threadpool(start, token, (await request.json())["steps"])

    app = Starlette(routes=[Route("/execute", execute, methods=["POST"])])
    uvicorn.run(app, port=port, log_level="error", timeout_graceful_shutdown=1)
