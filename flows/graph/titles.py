"""The title of an execution, which its flow's `title` template makes from the input."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flows.graph.rails import Rails
from flows.graph.templates import Scope, Text
from qadra.core import file_references
from qadra.core.errors import QadraError
from qadra.core.jsonvalues import clean_text

MAX_LENGTH = 200
MAX_TEMPLATE_LENGTH = 1000

# A title is made while its execution starts, so it gets far less time and memory than a node's template does.
_RAILS = replace(Rails(), template_seconds=0.1, state_bytes=1024 * 1024)
_GAPS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
"""White space, control characters, and those that would reverse the text around a title."""


def render(template: str, input: Mapping[str, Any]) -> str:
    """Return the title as one short line. If the template fails on this input, there is no title."""
    if not template:
        return ""
    try:
        text = Text(template).render(Scope(input, _RAILS), _with_file_name)
    except QadraError:
        return ""
    line = _GAPS.sub(" ", clean_text(text)).strip()
    return line if len(line) <= MAX_LENGTH else f"{line[: MAX_LENGTH - 1].rstrip()}…"


def file_name(value: Any) -> str | None:
    """Return the name of the file that a value refers to, or None if it is not a file's reference."""
    return str(value["name"]) if file_references.is_file(value) else None


def _with_file_name(filled: str) -> str:
    return ", ".join(str(file["name"]) for file in file_references.in_text(filled)) or filled
