"""Running a parser in a process of its own, so that no file can stall, exhaust or crash a server.

A spreadsheet of 5 KB with one cell in its far corner makes its parser ask for gigabytes, and abort.
"""

import json
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from flows.files.text import UnreadableFile

MAX_SECONDS = 60
MAX_MEMORY_BYTES = 1536 * 1024 * 1024
PARSERS_AT_ONCE = 2

_launchers = ThreadPoolExecutor(PARSERS_AT_ONCE, thread_name_prefix="qadra-parser")


def submit(parse: Callable[[], Any]) -> Future[Any]:
    """Call a function that can be pickled, and that gives JSON or raises `UnreadableFile`."""
    return _launchers.submit(_run, parse)


def _run(parse: Callable[[], Any]) -> Any:
    command, packages = [sys.executable, "-m", __name__], Path(__file__).parents[2]
    try:
        ended = subprocess.run(
            command, input=pickle.dumps(parse), capture_output=True, timeout=MAX_SECONDS, cwd=packages, check=False
        )
    except subprocess.TimeoutExpired:
        raise UnreadableFile(f"reading it takes more than {MAX_SECONDS} s; split it") from None
    if ended.returncode:
        raise UnreadableFile(f"it is damaged, or reading it takes more than {MAX_MEMORY_BYTES >> 20:,} MB of memory")
    reply = json.loads(ended.stdout)  # not a pickle, which would give a parser's flaw a way into this process
    if "error" in reply:
        raise UnreadableFile(reply["error"])
    return reply["result"]


def _serve() -> None:
    with suppress(ImportError, ValueError):  # Windows and macOS have no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    parse = pickle.load(sys.stdin.buffer)
    try:
        reply = {"result": parse()}
    except UnreadableFile as error:
        reply = {"error": error.message}
    sys.stdout.write(json.dumps(reply))


if __name__ == "__main__":
    _serve()
