"""Running a benchmark's rows from the command line, and printing them as a table.

A row is a function that takes a `Lab` and yields `Line`s. Each line is printed at once. A row that raises, outlasts its
time or passes the cap on memory is printed as failed, and the next one still runs.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.lab import MEMORY_CAP_MB, Lab


@dataclass
class Line:
    work: str
    result: str
    target: str = ""
    is_met: bool = True

    def __str__(self):
        verdict = self.target and f"{self.target}: {'met' if self.is_met else 'MISSED'}"
        return f"| {self.work} | {self.result} | {verdict} |"


def at_least(work, result, value, target):
    return Line(work, result, f"at least {target:,g}", value >= target)


def at_most(work, result, value, target):
    return Line(work, result, f"at most {target:,g}", value <= target)


def main(program, description, rows, arguments=None):
    """Run the rows that the command line chooses. The exit status is 1 if any failed or missed its target."""
    named = {row.__name__: row for row in rows}
    parser = argparse.ArgumentParser(program, description=description, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--only", nargs="+", choices=named, default=named, metavar="ROW", help=", ".join(named))
    add("--scale", type=float, default=1, help="multiplies the sizes; the targets are for 1")
    add("--rounds", type=int, default=3, help="of which a rate is the median")
    add("--memory", type=int, default=MEMORY_CAP_MB, help="MB that Qadra's processes may hold (default: %(default)s)")
    add("--seconds", type=int, default=300, help="after which a row fails (default: %(default)s)")
    add("--statements", action="store_true", help="list the commonest statements of each measurement")
    add("--keep", type=Path, metavar="FOLDER", help="keep the processes' logs there")
    options = parser.parse_args(arguments)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start, scale {options.scale:g}.", end=" ")
    print(f"A row fails if Qadra's processes hold over {options.memory:,} MB.\n")
    print("| Work | Result | Target |\n|---|---|---|", flush=True)
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="qadra-benchmark-") as folder:
        lab = Lab(options.keep or Path(folder), options.scale, options.rounds, options.memory, options.statements)
        failed = [name for name in options.only if not _passes(named[name], lab, options.seconds)]
    print(f"\nIt took {time.monotonic() - began:.0f} s.", f"Failed or missed: {', '.join(failed)}." if failed else "")
    return 1 if failed else 0


def _passes(row, lab, seconds):
    is_met = True
    try:
        with _time_limit(seconds):
            for line in row(lab):
                print(line, flush=True)
                is_met &= line.is_met
    except Exception as error:
        traceback.print_exc(file=sys.stderr)
        print(
            f"| {row.__name__} | FAILED: {type(error).__name__}: {' '.join(str(error).split())[:300]} | |", flush=True
        )
        return False
    return is_met


class OutOfTime(Exception):
    pass


@contextmanager
def _time_limit(seconds):
    def give_up(*_):
        raise OutOfTime(f"the row took over {seconds} s")

    earlier = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)
