"""What costs nothing to keep: paused executions, and an idle installation."""

import subprocess
import time
from statistics import median

from benchmarks.harness.lab import timed
from benchmarks.harness.table import Line
from benchmarks.harness.usage import family, megabytes
from tests.graphs import asks, line
from tests.installation import Installation

SWEEP = """
import statistics, timeit
from flows.engine.worker import Worker
print(statistics.median(timeit.repeat(Worker().sweep, number=1, repeat=200)))
"""


def copy_paused(qadra, execution, count):
    """Rows copied from one that really ran: its journal, its head and its question."""
    qadra.database.execute(
        f"CREATE TEMP TABLE copies AS SELECT gen_random_uuid() AS own FROM generate_series(1, {count})"
    )
    lineage = f"replace(lineage, '{execution['id']}', own::text)"
    for table, key, changes in (
        ("flow_executions", "id", {"id": "own", "root_id": "own", "seed": "own"}),
        ("flow_heads", "execution_id", {"execution_id": "own"}),
        ("flow_events", "execution_id", {"execution_id": "own"}),
        ("flow_questions", "execution_id", {"id": "own", "execution_id": "own", "root_id": "own", "lineage": lineage}),
    ):
        columns = [column.name for column in qadra.database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        changes["created_at"] = "created_at - random() * interval '30 days'"
        values = ", ".join(changes.get(column, f'"{column}"') for column in columns)
        qadra.database.execute(
            f"INSERT INTO {table} SELECT {values} FROM {table}, copies WHERE {key} = %s", [execution["id"]]
        )
    qadra.database.execute("DROP TABLE copies")
    qadra.database.execute("VACUUM ANALYZE")


def paused(lab):
    def measure():
        fresh = [api.run(flow) for _ in range(30)]
        return {
            "the sweep": float(qadra.installation.run("shell", "-v", 0, "-c", SWEEP).stdout),
            "the list": median(timed(lambda: api.get("/flows/executions?status=paused")) for _ in range(30)),
            "an answer": median(timed(lambda each=each: api.answer(each)) for each in fresh),
        }, qadra.memory.peaks["worker"]

    count = lab.size(100_000, least=200)
    with lab.qadra() as qadra:
        api, flow = qadra.api, qadra.api.save(line(asks()))
        kept = [api.run(flow) for _ in range(100)]
        few, before = measure()
        copy_paused(qadra, kept[0], count - len(kept))
        many, after = measure()
        held = qadra.value("SELECT count(*) FROM flow_heads WHERE owner IS NOT NULL")
    compared = "; ".join(f"{name} {many[name] * 1000:.1f} ms against {few[name] * 1000:.1f}" for name in few)
    yield Line(
        f"{count:,} paused executions against 100",
        f"{compared}; {held} leases held; the worker grew by {after - before:.0f} MB",
    )


def embedded(lab):
    with Installation(lab.new_folder()) as qadra:
        command = ("flow", "run", "expense-review", "--answer", '{"approved": true}')
        qadra.run(*command)
        took = median(timed(lambda: qadra.run(*command)) for _ in range(5))
        bare = median(
            timed(lambda: subprocess.run([qadra.program[0], "-c", "import django.db.models"], check=True))
            for _ in range(5)
        )
        yield Line(
            "`qadra flow run` of the expense example, on SQLite",
            f"{took:.2f} s, where importing Django takes {bare:.2f} s",
        )
        web = qadra.serve()
        qadra.member().get("/flows")
        time.sleep(3)
        yield Line("An idle `qadra serve`, on SQLite", f"{megabytes(family(web.pid)):.0f} MB")
