"""The end of a log, with its secrets taken out and its repeated lines condensed."""

import asyncio
import os
import re
import stat
from pathlib import Path
from typing import Any

from agents.tools.contract import Target, ToolError
from agents.tools.redaction import redact
from qadra.core.errors import Invalid

WINDOW_BYTES = 512_000
TAIL_LINES = 1_000
MAX_LINE = 1_000
MAX_CHARACTERS = 20_000

_NO_WAITING = getattr(os, "O_NONBLOCK", 0)  # opening a pipe would wait for a writer, except on Windows
_COLOURS = re.compile(r"\x1b\[[0-9;]{0,32}[A-Za-z]|\x00+")
_IDS = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{12,}\b", re.IGNORECASE)
_NUMBERS = re.compile(r"((?<![\w.,:/-])[1-5]\d\d(?![\w.]| ?m?s\b))|\d+")
_NOT_UTF8 = {b"\x1f\x8b": "is compressed", b"\xff\xfe": "is in UTF-16", b"\xfe\xff": "is in UTF-16"}


def check_path(value: str) -> None:
    if not Path(value).is_absolute():
        raise Invalid(f'a log needs its full path, such as /var/log/app.log, and "{value}" is not one')


async def read(target: Target, lines: int, contains: str) -> dict[str, Any]:
    return await asyncio.to_thread(_read, target.value, lines, contains)


def _read(path: str, lines: int, contains: str) -> dict[str, Any]:
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _NO_WAITING)) as file:
            info = os.fstat(file.fileno())
            if not stat.S_ISREG(info.st_mode):
                raise ToolError(f"{path} is not an ordinary file")
            if fault := _NOT_UTF8.get(file.read(2)):
                raise ToolError(f"{path} {fault}; a log must be UTF-8 text")
            start = file.seek(max(0, info.st_size - WINDOW_BYTES))
            content = file.read(WINDOW_BYTES)
    except OSError as error:
        raise ToolError(f"cannot read {path}: {error.strerror}") from None
    # A line that the window cuts may have lost the name that marks its secret.
    condensed = condense(content.partition(b"\n")[2] if start else content, lines=lines, contains=contains)
    return {**condensed, "truncated": condensed["truncated"] or start > 0}


def condense(content: bytes, *, lines: int, contains: str = "") -> dict[str, Any]:
    """Return each kind of line once, as it last appeared, with a count. The newest is last.

    Secrets are redacted first, so that `contains` cannot be used to guess at one.
    """
    text = redact(_COLOURS.sub("", content.decode("utf-8-sig", errors="replace")))
    found = [line.rstrip() for line in text.splitlines() if line.strip() and contains.lower() in line.lower()]
    kinds: dict[str, tuple[str, int]] = {}
    for line in found:
        _, count = kinds.pop(kind := _kind(line[:MAX_LINE]), ("", 0))
        kinds[kind] = line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]}…", count + 1
    kept: list[str] = []
    budget = MAX_CHARACTERS
    for line, count in reversed(kinds.values()):
        budget -= len(line)
        if len(kept) == lines or budget < 0:
            break
        kept.append(line if count == 1 else f"{line} [{count} like this]")
    return {"lines": kept[::-1], "lines_read": len(found), "truncated": len(kept) < len(kinds)}


def _kind(line: str) -> str:
    """Return the key that similar lines share: their words, any HTTP status, and each number's order of magnitude."""
    return _NUMBERS.sub(lambda number: number[1] or "0" * len(number[0]), _IDS.sub("#", line))
