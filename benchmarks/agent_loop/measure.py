"""What each call of a durable tool loop costs, in time and in stored bytes."""

import os
from contextlib import ExitStack, closing, contextmanager
from statistics import median

import psycopg
from psycopg import sql

from benchmarks.agent_loop import model, peers
from benchmarks.harness.lab import Lab
from benchmarks.speed.flows import UNLIMITED
from tests.graphs import line, node
from tests.installation import ROOT

CALLS = 50
SIZES = (25, 50, 100)
WARM_UP_ROUNDS = 2

BARE = "The bare OpenAI client"
PEERS = {BARE: peers.bare, "pydantic-ai on DBOS": peers.pydantic_ai_on_dbos, "LangGraph": peers.langgraph}
QADRA, WITH_VARIABLES = ("Qadra", True), ("Qadra, with QADRA_MODEL", True)
"""A contender is a name, and whether it has the model's replies streamed. Qadra always has."""


class Qadra:
    def __init__(self, qadra, model_name=None):
        options = {"instructions": model.INSTRUCTIONS, "tools": ["add_one"], "max_turns": 1000, "model": model_name}
        agent = node("Agent", prompt="{{ question }}", **options)
        self._qadra, self.url = qadra, qadra.installation.env["DATABASE_URL"]
        self._flow = qadra.api.save(line(agent, output={"answer": "{{ n1.answer }}"}))

    def seconds(self, calls):
        input = {"question": model.question(calls)}
        return self._qadra.seconds(self._flow, input, output={"answer": model.answer(calls)})


@contextmanager
def running(folder):
    """The contenders, once they are warm."""
    (package := folder / "packages" / "counting-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: counting\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[qadra.tools]\nadd_one = benchmarks.agent_loop.tool:ADD_ONE\n")
    with ExitStack() as stack:
        env, path = stack.enter_context(model.serving()), os.pathsep.join(map(str, [ROOT, package.parent]))
        lab = Lab(folder)
        qadra = stack.enter_context(lab.qadra(PYTHONPATH=path, **UNLIMITED, **env))
        connection = {"name": "own", "kind": "model", "provider": "openai-chat", "url": env["OPENAI_BASE_URL"]}
        qadra.api.post("/connections", connection)
        contenders = {QADRA: Qadra(qadra, "own:stand-in"), WITH_VARIABLES: Qadra(qadra)}
        for name, set_up in PEERS.items():
            for is_streamed in (True, False):
                peer = peers.Peer(set_up, env, lab.postgres.new_database(), is_streamed=is_streamed)
                contenders[name, is_streamed] = stack.enter_context(closing(peer))
        for contender in [*contenders.values()] * WARM_UP_ROUNDS:
            contender.seconds(CALLS)
        yield contenders


def overheads(contenders, rounds):
    """A table. An overhead is over the bare client that streams as the contender does, in the same round."""
    order, took = list(contenders), {key: [] for key in contenders}
    for _ in range(rounds):
        for key in order:
            took[key].append(contenders[key].seconds(CALLS) * 1000)
        order.append(order.pop(0))
    over = {
        key: [(own - bare) / CALLS for own, bare in zip(times, took[BARE, key[1]], strict=True)]
        for key, times in took.items()
    }
    yield f"{CALLS} calls", "Replies", "The loop", "Overhead for each call", "Qadra's against it"
    for (name, is_streamed), times in took.items():
        own, compared = over[name, is_streamed], ["", ""]
        if name != BARE:
            compared[0] = f"{median(own):.1f} ms ({min(own):.1f} to {max(own):.1f})"
        if name in PEERS and name != BARE:
            ratios = (median(over[qadra]) / median(own) for qadra in (QADRA, WITH_VARIABLES))
            compared[1] = "{:.2f} and {:.2f} times".format(*ratios)
        yield name, "streamed" if is_streamed else "whole", f"{median(times):,.0f} ms", *compared


def growth(contenders):
    """A table of the bytes that one loop adds to a database."""
    yield "Stored", *(f"{calls} calls" for calls in SIZES), f"{SIZES[-1]} against {SIZES[0]}"
    for (name, is_streamed), contender in contenders.items():
        if name not in (BARE, WITH_VARIABLES[0]) and is_streamed:
            added = [_added_by(contender, calls) for calls in SIZES]
            if name == QADRA[0]:
                yield _sizes("Qadra's journal", [tables["flow_events"] for tables in added])
            yield _sizes(f"{name}, in all tables", [sum(tables.values()) for tables in added])


def _sizes(name, sizes):
    return name, *(f"{size / 1000:,.0f} kB" for size in sizes), f"{sizes[-1] / sizes[0]:.1f} times"


def _added_by(contender, calls):
    before = _bytes_by_table(contender.url)
    contender.seconds(calls)
    return {table: size - before[table] for table, size in _bytes_by_table(contender.url).items()}


def _bytes_by_table(url):
    """The size of every value as PostgreSQL stores it, so after compression, and without indexes or dead rows."""
    columns = (
        "SELECT table_schema, table_name, array_agg(column_name::text) FROM information_schema.columns "
        "WHERE table_schema NOT IN ('pg_catalog', 'information_schema') GROUP BY 1, 2"
    )
    sizes = {}
    with psycopg.connect(url) as database:
        for schema, table, names in database.execute(columns).fetchall():
            each = (sql.SQL("coalesce(sum(pg_column_size({})), 0)").format(sql.Identifier(name)) for name in names)
            query = sql.SQL("SELECT {} FROM {}").format(sql.SQL(" + ").join(each), sql.Identifier(schema, table))
            sizes[table] = database.execute(query).fetchone()[0]
    return sizes
