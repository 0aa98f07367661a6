"""The same work on LangGraph, on DBOS and as bare commits. Each runs in a process of its own, and gives a rate."""

import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from typing import TypedDict
from uuid import uuid4

import psycopg

WARM_UP = 50


def apart(work, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def rate(work, count):
    work(WARM_UP)
    began = time.perf_counter()
    work(count)
    return count / (time.perf_counter() - began)


def bare_commits(url, steps):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE steps (id serial PRIMARY KEY, n integer)")
        return rate(
            lambda count: [connection.execute("INSERT INTO steps (n) VALUES (%s)", [n]) for n in range(count)], steps
        )


class State(TypedDict):
    n: int
    steps: int
    ballast: str


def langgraph_steps(url, steps, ballast=""):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.graph import END, START, StateGraph

    builder = StateGraph(State)
    builder.add_node("add", lambda state: {"n": state["n"] + 1})
    builder.add_edge(START, "add")
    builder.add_conditional_edges("add", lambda state: "add" if state["n"] < state["steps"] else END)
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        graph = builder.compile(checkpointer=saver)

        def run(count):
            config = {"configurable": {"thread_id": str(uuid4())}, "recursion_limit": count + 10}
            assert graph.invoke({"n": 0, "steps": count, "ballast": ballast}, config, durability="sync")["n"] == count

        return rate(run, steps)


def _dbos(url):
    from dbos import DBOS

    DBOS(config={"name": "benchmark", "system_database_url": url, "log_level": "ERROR"})

    @DBOS.step()
    def add(n):
        return n + 1

    @DBOS.workflow()
    def count_to(steps, ballast=""):
        n = 0
        while n < steps:
            n = add(n)
        return n

    DBOS.launch()
    return DBOS, count_to


def dbos_steps(url, steps, ballast=""):
    dbos, count_to = _dbos(url)
    try:
        return rate(lambda count: count_to(count, ballast), steps)
    finally:
        dbos.destroy()


def dbos_queue(url, executions, steps, clients):
    """Its clients call it in its own process, with no HTTP, and its queue is polled a hundred times its default."""
    dbos, count_to = _dbos(url)
    queue = dbos.register_queue("short", polling_interval_sec=0.01)

    def run(count):
        with ThreadPoolExecutor(clients) as pool:
            handles = list(pool.map(lambda _: queue.enqueue(count_to, steps), range(count)))
        assert all(handle.get_result(polling_interval_sec=0.02) == steps for handle in handles)

    try:
        return rate(run, executions)
    finally:
        dbos.destroy()
