"""Qadra through Daphne and a real Celery worker, beside its peers, on one throwaway PostgreSQL. Prints a table."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.speed import bench, load, resting, steps

MEASUREMENTS = {
    measure.__name__: measure
    for measure in (
        *(steps.beside_peers, steps.growth),
        *(load.short_executions, load.slow_calls, load.first_event, load.viewers, load.fairness),
        *(resting.paused, resting.embedded),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=MEASUREMENTS)
    chosen = parser.parse_args().only
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start\n\n| Work | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder, bench.running(Path(folder)) as running:
        for name in chosen:
            for work, result in MEASUREMENTS[name](running):
                print(f"| {work} | {result} |", flush=True)
