"""The values of fields: reading one in its type, and saying where inside one a problem is."""

import math
import re
from typing import Any

from qadra.core import jsonvalues
from qadra.core.errors import Invalid
from qadra.core.file_references import MAX_FILES, is_file_id

Place = tuple[int | str, ...]
"""The indexes and names that lead to a part of a value."""

_PLAIN_NUMBER = re.compile(r"[+-]?(\d{1,100}(\.\d{0,100})?|\.\d{1,100})([eE][+-]?\d{1,3})?", re.ASCII)
_TYPE_NAMES = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "file": "a file: the reply of POST /api/files, or its id",
    "files": "a list of files: replies of POST /api/files, or their ids",
}


def coerce(field_type: str, raw: Any) -> Any:
    """Return the value in this type, without looking inside a list or an object. Raise `ValueError` if it is not."""
    value = _from_text(raw) if isinstance(raw, str) and field_type != "string" else raw
    match field_type, value:
        case ("string", str()) | ("boolean", bool()) | ("array", list()) | ("object", dict()):
            return value
        case "number", int() | float() if not isinstance(value, bool):
            return value
        case "integer", int() | float() if not isinstance(value, bool) and value == int(value):
            return int(value)
        case "file", {"id": str(file_id)} if is_file_id(file_id):
            return value
        case "file", str() if is_file_id(value):
            return {"id": value}
        case "files", list() | dict() | str():  # a form with one file gives no list
            return _files(value if isinstance(value, list) else [value])
    raise ValueError(f"must be {_TYPE_NAMES[field_type]}, not {jsonvalues.describe(raw)}")


def _files(given: list[Any]) -> list[Any]:
    if len(given) > MAX_FILES:
        raise ValueError(f"has {len(given):,} files, and the limit is {MAX_FILES}")
    files = []
    problems: dict[Place, str] = {}
    for index, each in enumerate(given):
        try:
            files.append(coerce("file", each))
        except ValueError as error:
            problems[index,] = str(error)
    if problems:
        raise PartErrors(problems)
    return files


class PartErrors(ValueError):
    """The problems inside a list or an object, each under its place."""

    def __init__(self, problems: dict[Place, str]) -> None:
        self.problems = problems
        first = [f"at {_in_words(place)}: {problem}" for place, problem in list(problems.items())[:3]]
        super().__init__(f"is wrong {'; '.join(first)}{'; and elsewhere' if len(problems) > len(first) else ''}")


def _in_words(place: Place) -> str:
    words = []
    for position, step in enumerate(place):
        if isinstance(step, int):
            words.append(f"{'item' if position == len(place) - 1 else 'row'} {step + 1}")
        else:
            words.append(f'column "{step}"' if position and isinstance(place[position - 1], int) else f'"{step}"')
    return ", ".join(words)


def path_of(name: str, place: Place) -> str:
    return name + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)


def _from_text(text: str) -> Any:
    """Return the boolean, number, list or object that the text spells, or else the text itself."""
    plain = text.strip()
    if plain.lower() in ("true", "false"):
        return plain.lower() == "true"
    if _PLAIN_NUMBER.fullmatch(plain):
        return int(plain) if plain.lstrip("+-").isdecimal() else float(plain) if math.isfinite(float(plain)) else text
    try:
        return jsonvalues.loads(plain) if plain.startswith(("[", "{")) else text
    except Invalid:
        return text
