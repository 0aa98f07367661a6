"""Has each released commit write the data that the tests go on with: `python -m tests.release.record`.

It needs the git history, PostgreSQL with pgvector, and a package index for the release's own dependencies. A recording
that exists is left alone, since it stands for data that people have. Delete its folder to make it again.
"""

import re
import shutil
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.installation import ROOT, Installation
from tests.release import standins
from tests.release.databases import DATABASES
from tests.release.recordings import RELEASES, Recording
from tests.release.scenario import Scenario


def main():
    with TemporaryDirectory(prefix="qadra-release-") as scratch:
        for version, commit in RELEASES.items():
            for name, kind in DATABASES.items():
                recording = Recording(version, name)
                if not recording.folder.exists():
                    record(recording, install(commit, Path(scratch)), kind, Path(scratch, f"{version}-{name}"))
                    print(f"Recorded {recording.folder.relative_to(ROOT)}")


@cache
def install(commit, scratch):
    """Checks the commit out with an environment of its own, and gives its `qadra` command."""
    (source := scratch / commit).mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    uv, python = [sys.executable, "-m", "uv", "--quiet"], source / ".venv/bin/python"
    subprocess.run([*uv, "venv", "--python", sys.executable], cwd=source, check=True)
    wanted = ["--requirements", "pyproject.toml", "--constraint", "constraints.txt"]
    subprocess.run([*uv, "pip", "install", "--python", python, *wanted], cwd=source, check=True)
    return [str(python), str(source / "manage.py")]


def record(recording, program, kind, folder):
    (home := folder / "home").mkdir(parents=True)
    database = kind(home)
    with standins.running(kind.name) as outside, Installation(folder, **database.env, **outside.env) as installation:
        installation.program = program
        scenario = Scenario(installation, outside)
        scenario.play()
    # A worker's heartbeat names its machine. This is the only change that is made to what the release wrote.
    sql = re.sub(rf"\b{re.escape(socket.gethostname())}:(?=\d)", "machine:", database.dump())
    assert str(folder.parent) not in sql, "the database holds a path of this machine"
    shutil.copytree(home, recording.home, ignore=shutil.ignore_patterns("qadra.sqlite3*", "*.lock"))
    recording.write(sql=sql, flow=scenario.flow, names=scenario.names, replies=scenario.replies)


if __name__ == "__main__":
    main()
