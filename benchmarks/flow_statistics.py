"""Times a flow's statistics at 100,000 executions, beside reading the same rows to count them in Python.

python -m benchmarks.flow_statistics [--postgres]
"""

import logging
import random
import sys
from collections import Counter
from datetime import timedelta
from timeit import repeat
from uuid import UUID

from benchmarks import copies, knowledge_setup
from tests.graphs import line, sets

EXECUTIONS, DAYS = 100_000, 30


def fill(actor):
    """Return a flow with 200 real executions, and earlier copies of one of their rows."""
    from django.db import connection, transaction

    from flows.engine.worker import Worker
    from flows.models import Flow
    from flows.services import executions
    from qadra.core import db
    from tests.services import eventually

    flow = Flow.objects.create(tenant=actor.tenant, name="Orders", flow_data=line(*(sets(n=n) for n in range(8))))
    with Worker():
        for order in range(200):
            executions.start(actor, flow, {"order": order})
        eventually(lambda: not flow.executions.filter(completed_at=None).exists())
    row = flow.executions.earliest("created_at")

    def copy(number):
        id, at = UUID(int=EXECUTIONS - number), row.created_at - timedelta(days=DAYS - 1) * number / EXECUTIONS
        ended = at + timedelta(seconds=random.lognormvariate(1, 1))
        status = "failed" if random.random() < 0.05 else "completed"
        return {"id": id, "root_id": id, "created_at": at, "started_at": at, "completed_at": ended, "status": status}

    with transaction.atomic():
        copies.insert(row, [copy(number) for number in range(EXECUTIONS - 200, 0, -1)])
    if connection.vendor == "postgresql":
        db.sql("ANALYZE")
    return flow


def main():
    actor = knowledge_setup.install(postgres="--postgres" in sys.argv)
    from flows.statistics import report
    from flows.statistics.schemas import StatisticsParams

    logging.disable(logging.INFO)
    flow = fill(actor)

    def in_python():
        rows = list(flow.executions.values_list("created_at", "status", "failed_items", "started_at", "completed_at"))
        return Counter((row[0].date(), row[1], row[2] > 0) for row in rows), sorted(row[4] - row[3] for row in rows)

    def statistics(days):
        return lambda: report.for_flow(actor, flow, StatisticsParams(days=days))

    assert statistics(DAYS)().total.executions == EXECUTIONS
    timed = {"the same rows, counted in Python": in_python, "30 days": statistics(DAYS), "24 hours": statistics(1)}
    for name, work in timed.items():
        print(f"{name}: {1000 * min(repeat(work, number=1, repeat=3)):.0f} ms")
    print(knowledge_setup.load())


if __name__ == "__main__":
    main()
