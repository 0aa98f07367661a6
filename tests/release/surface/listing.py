"""The checked-in listing, and how it is compared with what Qadra offers today.

Most lines are promises, which must stay. A line `OWNER requires NAME` is a demand on the caller instead: it may be
dropped, and may only come together with a new owner.
"""

import subprocess
import sys
from pathlib import Path

from tests.installation import ROOT, Installation

PATH = Path(__file__).with_name("listing.txt")
REQUIRES = " requires "


def read():
    return set(PATH.read_text(encoding="utf-8").splitlines())


def write(lines):
    PATH.write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")


def offered(folder):
    """Collects today's lines in new processes, which no other test has touched, with `folder` as their home."""
    lines = set()
    for collector in ("settings", "collect"):
        command = [sys.executable, "-m", f"{__package__}.{collector}"]
        done = subprocess.run(command, env=Installation(folder).env, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        lines.update(done.stdout.splitlines())
    return lines


def gone(listed, offered):
    return sorted(line for line in listed - offered if REQUIRES not in line)


def newly_required(listed, offered):
    owners = {line.partition(": ")[0] for line in listed}
    return sorted(line for line in offered - listed if REQUIRES in line and line.partition(REQUIRES)[0] in owners)


def unlisted(listed, offered):
    return sorted(offered - listed - set(newly_required(listed, offered)))
