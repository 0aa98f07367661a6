"""Kill, freeze and restart every part of Qadra while it works, and check that no step was lost. Exits 1 if one was."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.faults.run import Plan, run

parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
parser.add_argument("--long", action="store_true", help="1,000 faults, with long outages among them")
parser.add_argument("--faults", type=int, help="another number of faults")
parser.add_argument("--long-outages", type=int, help="of PostgreSQL and of Redis in turn; 4 in a long run")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--lease", type=float, default=2, help="seconds; Qadra's own default is 15")
parser.add_argument("--per-second", type=float, default=3, help="executions started")
parser.add_argument("--embedded", action="store_true", help="one `qadra serve` on SQLite")
parser.add_argument(
    "--only", choices=["kill_worker", "freeze_worker", "stop_worker", "kill_web", "kill_redis", "restart_postgres"]
)
broken = parser.add_mutually_exclusive_group()
broken.add_argument("--unfenced", action="store_true", help="break the fence, to see the run fail")
broken.add_argument("--forgetful", action="store_true", help="break the replay of calls, to see the run fail")
parser.add_argument("--logs", type=Path, help="an empty folder in which to keep the processes' logs")
options = vars(parser.parse_args())
is_long, logs = options.pop("long"), options.pop("logs")
options |= {"faults": options["faults"] or (1000 if is_long else 6), "executions": 1000 if is_long else 20}
if options["long_outages"] is None:
    options["long_outages"] = 4 if is_long and not options["embedded"] else 0
with tempfile.TemporaryDirectory() as folder:
    report = run(Plan(**options, forks=options["faults"] > 20), logs or Path(folder))
print(json.dumps(report, indent=2))
sys.exit(bool(report["faults"]))
