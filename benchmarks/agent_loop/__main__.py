"""A tool loop in Qadra's Agent node, beside its peers, on one stand-in model and one PostgreSQL. Prints two tables."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.agent_loop import measure


def show(table):
    head, *rows = table
    for row in ((), head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |" if row else "", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.agent_loop", description=__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="in each, every contender runs one loop")
    rounds = parser.parse_args().rounds
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
    with tempfile.TemporaryDirectory() as folder, measure.running(Path(folder)) as contenders:
        show(measure.overheads(contenders, rounds))
        show(measure.growth(contenders))
