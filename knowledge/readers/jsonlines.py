"""Reading a JSON Lines file, each line of which is a document."""

from collections.abc import Iterator
from typing import Any

from flows.files.text import UnreadableFile, decode
from knowledge.readers.extracted import ExtractedText, cleaned
from qadra.core import jsonvalues
from qadra.core.errors import Invalid

MAX_SOURCE_CHARACTERS = 500


def records(name: str, content: bytes, encoding: str = "") -> Iterator[tuple[str, ExtractedText] | UnreadableFile]:
    """Yield each line of a JSON Lines file as its source and text, or as an error that says what is wrong with it."""
    try:
        lines = decode(content, encoding).split("\n")
    except UnreadableFile as error:
        raise UnreadableFile(f"{name}: {error.message}") from None
    seen: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                source, found = _record(jsonvalues.loads(line), default=f"{name[-400:]}:{number}")
                if seen.setdefault(source, number) != number:
                    raise UnreadableFile(f'line {seen[source]} has the id "{source}" too')
                yield source, found
        except Invalid as error:
            yield UnreadableFile(f"{name}, line {number}: {error.message.replace('line 1, ', '')}")


def _record(data: Any, default: str) -> tuple[str, ExtractedText]:
    if not isinstance(data, dict) or not isinstance(data.get("text"), str):
        raise UnreadableFile('it must be an object with "text", and may have "id" and "title"')
    if data.keys() & {"roles", "users"}:
        raise UnreadableFile("readers are set for the whole file, not for a record")
    source = next((data[key] for key in ("id", "_id") if data.get(key) not in (None, "")), default)
    if not isinstance(source, str | int) or len(str(source)) > MAX_SOURCE_CHARACTERS:
        raise UnreadableFile(f'"id" must be a whole number, or text of up to {MAX_SOURCE_CHARACTERS} characters')
    title = str(data.get("title") or "")
    return str(source), cleaned(title, [(None, data["text"].strip() or title)])
