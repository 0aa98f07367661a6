"""Qadra's speed beside DBOS, as ratios from one run on one PostgreSQL.

Each row starts Daphne, a Celery worker and Redis afresh, and goes through the HTTP API with a bearer token. PostgreSQL
has `fsync` and `synchronous_commit` on, and both engines commit each step before the next. The engines take turns, each
after a warm-up, and a figure is that of the median round. Both are timed by the same clock, from the first request
until the database shows no unfinished work. Only the rate limit and the rail on steps are raised.

CPU time is that of each process with its descendants. A commit is a transaction that wrote, and statements, with BEGIN
and COMMIT, are counted by pg_stat_statements. Each row's method is in its docstring, under benchmarks/speed/.
"""

import sys

from benchmarks.harness import table
from benchmarks.speed import capacity, throughput

ROWS = (
    *(throughput.short_executions, throughput.steps_of_one, throughput.steps_of_many, throughput.map_items),
    *(capacity.waiting, capacity.handing_over, capacity.two_workers),
)

if __name__ == "__main__":
    sys.exit(table.main("python -m benchmarks", __doc__, ROWS))
