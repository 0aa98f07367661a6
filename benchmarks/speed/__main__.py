"""Further figures of the engine: beside LangGraph, as work grows, under load and at rest.

The set-up is that of `python -m benchmarks`, which compares Qadra with DBOS.
"""

import sys

from benchmarks.harness import table
from benchmarks.speed import load, resting, steps

ROWS = (
    *(steps.beside_peers, steps.growth),
    *(load.slow_calls, load.first_event, load.viewers),
    *(resting.paused, resting.embedded),
)

if __name__ == "__main__":
    sys.exit(table.main("python -m benchmarks.speed", __doc__, ROWS))
