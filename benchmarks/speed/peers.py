"""The same work on LangGraph and as bare commits. Each runs in a process of its own, and gives a rate."""

import time
from typing import TypedDict
from uuid import uuid4

import psycopg

WARM_UP = 50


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
