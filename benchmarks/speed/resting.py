"""What costs nothing to keep: paused executions, and an idle installation."""

import subprocess
import time
from statistics import median

from benchmarks.speed.bench import megabytes
from benchmarks.speed.load import timed
from tests.graphs import asks, line
from tests.installation import Installation

SWEEP = """
import statistics, timeit
from flows.engine.worker import Worker
print(statistics.median(timeit.repeat(Worker().sweep, number=1, repeat=200)) * 1000)
"""


def copy_paused(bench, execution, count):
    """Rows copied from one that really ran: its journal, its head and its question."""
    bench.database.execute(
        f"CREATE TEMP TABLE copies AS SELECT gen_random_uuid() AS own FROM generate_series(1, {count})"
    )
    lineage = f"replace(lineage, '{execution['id']}', own::text)"
    for table, key, changes in (
        ("flow_executions", "id", {"id": "own", "root_id": "own", "seed": "own"}),
        ("flow_heads", "execution_id", {"execution_id": "own"}),
        ("flow_events", "execution_id", {"execution_id": "own"}),
        ("flow_questions", "execution_id", {"id": "own", "execution_id": "own", "root_id": "own", "lineage": lineage}),
    ):
        columns = [column.name for column in bench.database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        changes["created_at"] = "created_at - random() * interval '30 days'"
        values = ", ".join(changes.get(column, f'"{column}"') for column in columns)
        bench.database.execute(
            f"INSERT INTO {table} SELECT {values} FROM {table}, copies WHERE {key} = %s", [execution["id"]]
        )
    bench.database.execute("DROP TABLE copies")
    bench.database.execute("VACUUM ANALYZE")


def paused(bench):
    api, flow = bench.api, bench.api.save(line(asks()))
    kept = [api.run(flow) for _ in range(100)]

    def measure():
        fresh = [api.run(flow) for _ in range(30)]
        return {
            "the sweep": float(bench.qadra.run("shell", "-v", 0, "-c", SWEEP).stdout),
            "the list": median(timed(lambda: api.get("/flows/executions?status=paused")) for _ in range(30)),
            "an answer": median(timed(lambda each=each: api.answer(each)) for each in fresh),
        }, megabytes(bench.worker)

    few, before = measure()
    copy_paused(bench, kept[0], 99_900)
    many, after = measure()
    compared = "; ".join(f"{name} {many[name]:.1f} ms against {few[name]:.1f}" for name in few)
    held = bench.value("SELECT count(*) FROM flow_heads WHERE owner IS NOT NULL")
    yield (
        "100,000 paused executions against 100",
        f"{compared}; {held} leases held; the worker grew by {after - before:.0f} MB",
    )


def embedded(bench):
    (folder := bench.qadra.folder / "embedded").mkdir()
    with Installation(folder) as qadra:
        command = ("flow", "run", "expense-review", "--answer", '{"approved": true}')
        qadra.run(*command)
        took = median(timed(lambda: qadra.run(*command)) for _ in range(5))
        bare = median(
            timed(lambda: subprocess.run([qadra.program[0], "-c", "import django.db.models"], check=True))
            for _ in range(5)
        )
        yield (
            "`qadra flow run` of the expense example, on SQLite",
            f"{took / 1000:.2f} s, where importing Django takes {bare / 1000:.2f} s",
        )
        web = qadra.serve()
        qadra.member().get("/flows")
        time.sleep(3)
        yield "an idle `qadra serve`, on SQLite", f"{megabytes(web):.0f} MB"
