"""Cutting a text into passages, at the largest boundary that fits: a paragraph, a sentence or a word.

A Markdown table that is longer than a passage is cut between its rows, and each of its passages has the header.
"""

import re
from collections.abc import Iterator

PASSAGE_CHARACTERS, OVERLAP_CHARACTERS = 2000, 200
MAX_HEADING_CHARACTERS = 300
"""Of one column's name, and of the words that lead up to a table and stay with it."""
_WINDOW = 8 * PASSAGE_CHARACTERS
"""The splitter's time grows with the square of a line's length, so it is given this much at a time."""
_TABLE = re.compile(r"^\|.*+\n\|(?: *+:?-++:? *+\|)++ *+(?:\n\|.*+)++", re.MULTILINE)
_CELL_EDGE = re.compile(r"(?<!\\)\|")


def passages(text: str) -> Iterator[str]:
    start = 0
    for table in _TABLE.finditer(text):
        if len(table[0]) <= PASSAGE_CHARACTERS:
            continue
        header, rule, *rows = table[0].split("\n")
        if max(map(len, _cells(header)), default=0) > MAX_HEADING_CHARACTERS:
            continue  # it lays prose out, and has no header
        before = list(_prose(text[start : table.start()]))
        lead = f"{before.pop()}\n\n" if before and len(before[-1]) <= MAX_HEADING_CHARACTERS else ""
        yield from before
        yield from _table(lead, header, rule, rows)
        start = table.end()
    yield from _prose(text[start:])


def _prose(text: str, size: int = PASSAGE_CHARACTERS) -> Iterator[str]:
    from semantic_text_splitter import TextSplitter

    splitter, start = TextSplitter(size, overlap=OVERLAP_CHARACTERS), 0
    while start < len(text):
        found, step = splitter.chunk_indices(text[start : start + _WINDOW]), _WINDOW
        if start + _WINDOW < len(text) and found and found[-1][0]:
            step = found.pop()[0]  # the window may have cut it short, so the next one starts with it
        yield from (passage for _, passage in found)
        start += step


def _table(lead: str, header: str, rule: str, rows: list[str]) -> Iterator[str]:
    head, names = f"{header}\n{rule}", _cells(header)
    passage, has_rows = lead + head, False
    for row in rows:
        if len(passage) + 1 + len(row) > PASSAGE_CHARACTERS:
            yield from filter(None, [passage if has_rows else passage.removesuffix(head).strip()])
            passage, has_rows = head, False
        if len(head) + 1 + len(row) > PASSAGE_CHARACTERS:
            yield from _wide_row(names, _cells(row))
        else:
            passage, has_rows = f"{passage}\n{row}", True
    if has_rows:
        yield passage


def _wide_row(names: list[str], values: list[str]) -> Iterator[str]:
    """Cut a row into tables of a few columns. Each begins with the first column, which says whose values they are."""
    columns = list(zip(names + [""] * (len(values) - len(names)), values, strict=False))
    key = columns[:1] if columns[1:] and len(columns[0][1]) <= MAX_HEADING_CHARACTERS else []
    group = list(key)
    for name, value in columns[len(key) :]:
        room = PASSAGE_CHARACTERS - len(_written([*key, (name, "")]))
        for piece in _prose(value, room) if len(value) > room else filter(None, [value]):
            if len(_written([*group, (name, piece)])) > PASSAGE_CHARACTERS:
                yield _written(group)
                group = list(key)
            group.append((name, piece))
    if group:
        yield _written(group)


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in _CELL_EDGE.split(row.rstrip().removesuffix("|"))[1:]]


def _written(columns: list[tuple[str, str]]) -> str:
    names, values = zip(*columns, strict=True)
    return "\n".join(f"| {' | '.join(line)} |" for line in (names, ["---"] * len(names), values))
