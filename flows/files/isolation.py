"""Running a parser in a process of its own, so that no file can stall, exhaust or crash a server.

A spreadsheet of 5 KB with one cell in its far corner makes its parser ask for gigabytes, and abort.
"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from flows.files.text import UnreadableFile
from qadra.core.fairness import FairExecutor

_FEW_THREADS = dict.fromkeys(
    ["MALLOC_ARENA_MAX", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "RAYON_NUM_THREADS"], "2"
)
"""Libraries reserve memory for each processor, which on a large machine would use up the limit."""


class Lane:
    """A line in which parsers wait for their turn, and the limits of each."""

    def __init__(self, name: str, *, at_once: int, seconds: int, memory_bytes: int, reserve: int = 0) -> None:
        self.launchers = FairExecutor(at_once, name, reserve=reserve)
        self.seconds, self.memory_bytes = seconds, memory_bytes


PARSERS = Lane("qadra-parser", at_once=4, reserve=1, seconds=60, memory_bytes=1536 << 20)


def submit(parse: Callable[[], Any], lane: Lane = PARSERS) -> Future[Any]:
    """Call a function that can be pickled, and that gives JSON or raises `UnreadableFile`."""
    return lane.launchers.submit(_run, parse, lane)


async def run(parse: Callable[[], Any]) -> Any:
    """Do as `submit`, from a coroutine. The wait for its turn does not count against a timeout."""
    return await PARSERS.launchers.run(_run, parse, PARSERS)


def _run(parse: Callable[[], Any], lane: Lane) -> Any:
    command = [sys.executable, "-m", __name__, str(lane.seconds), str(lane.memory_bytes)]
    try:
        ended = subprocess.run(
            command,
            input=pickle.dumps(parse),
            capture_output=True,
            timeout=lane.seconds,
            cwd=Path(__file__).parents[2],
            env=os.environ | _FEW_THREADS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UnreadableFile(f"reading it takes more than {lane.seconds} s; split it") from None
    if ended.returncode:
        raise UnreadableFile(f"it is damaged, or reading it takes more than {lane.memory_bytes >> 20:,} MB of memory")
    reply = json.loads(ended.stdout)  # not a pickle, which would give a parser's flaw a way into this process
    if "error" in reply:
        raise UnreadableFile(reply["error"])
    return reply["result"]


def _serve(seconds: int, memory_bytes: int) -> None:
    with suppress(ImportError, ValueError):  # Windows and macOS have no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (4 * seconds, 4 * seconds))  # for when the server is killed first
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not get into the reply
    parse = pickle.load(sys.stdin.buffer)
    try:
        reply = {"result": parse()}
    except UnreadableFile as error:
        reply = {"error": error.message}
    with replies:
        replies.write(json.dumps(reply))


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
