"""Recognising a file's reference, `{id, name, size, content_type}`, among JSON values. It grants no access."""

import json
import re
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import Any

MAX_FILES = 100
"""How many files one field takes, and one request sends."""
MAX_SEARCHED_VALUES = 2_000
PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""The pictures that a model takes and a page shows. SVG is not among them, since it can hold a script."""

Reference = dict[str, Any]

_KEYS = {"id", "name", "size", "content_type"}
_ID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


def is_file_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def is_file(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == _KEYS and is_file_id(str(value["id"]))


def listed(value: Any) -> list[Reference]:
    """Return the files of a value that is a file or a list of files, and none for any other."""
    files = value if isinstance(value, list) else [value]
    return files if all(map(is_file, files)) else []


def in_text(text: str) -> list[Reference]:
    """Return the same for a value that a template has written as text."""
    if text.startswith(('{"', '[{"')) and '"content_type"' in text[:1000]:
        with suppress(ValueError, RecursionError):
            return listed(json.loads(text))
    return []


def within(value: Any) -> list[Reference]:
    """Return the files inside a value, each once, the shallowest first. Only the start of a large value is searched."""
    found: dict[str, Reference] = {}
    waiting, room = deque([value]), MAX_SEARCHED_VALUES
    while waiting and len(found) < MAX_FILES:
        if is_file(each := waiting.popleft()):
            found.setdefault(each["id"], each)
        elif isinstance(each, dict | list):
            inner = list(islice(each.values() if isinstance(each, dict) else each, min(room, MAX_FILES)))
            waiting += inner
            room -= len(inner)
    return list(found.values())
