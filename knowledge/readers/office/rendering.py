"""Writing anydoc's model of a document as Markdown. Its own writer leaves the places under a merged cell empty."""

import re
from collections.abc import Iterator
from itertools import groupby

import anydoc

from knowledge.readers import markdown, sheets
from knowledge.readers.extracted import Page
from knowledge.readers.markdown import Cell
from knowledge.readers.office.package import PAGE_MARK, Package

_NUMERALS = {"decimal": "1", "lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
_FILE_NAME = re.compile(r"\S+\.(png|jpe?g|gif)", re.IGNORECASE)
"""Some programs give this as a picture's alternative text."""


class Renderer:
    def __init__(self, document: anydoc.Document, package: Package | None, *, is_workbook: bool) -> None:
        self._document, self._package, self._is_workbook = document, package, is_workbook
        self._notes = {note.id: note for note in document.notes}
        self._numbers: dict[str, int] = {}
        self._due: list[str] = []
        self._parts = {asset.id: asset.origin_part for asset in document.assets}
        self._pictures: list[str] = []

    def pages(self) -> list[Page]:
        before, after = (self._package.before, self._package.after) if self._package else ([], [])
        pages: list[tuple[int | None, list[str]]] = [(None, list(before))]
        for block in self._document.blocks:
            text = self._block(block)
            if (number := text.lstrip("#- ")).startswith(PAGE_MARK) and number[1:].isdecimal():
                pages.append((int(number[1:]), []))
            else:
                pages[-1][1].extend([text, *self._due_notes(), *self._pictures])
                self._pictures.clear()
        pages[-1][1].extend(after)
        return [(number, markdown.blocks(parts)) for number, parts in pages]

    def _due_notes(self) -> Iterator[str]:
        """Yield the footnotes of the last block. They follow it at once, so that a passage holds both."""
        while self._due:
            note = self._notes[self._due.pop(0)]
            yield f"[^{self._numbers[note.id]}]: {self._blocks(note.blocks)}"

    def _blocks(self, blocks: list[anydoc.Block]) -> str:
        return markdown.blocks(map(self._block, blocks))

    def _block(self, block: anydoc.Block) -> str:
        match block.kind:
            case "heading":
                return markdown.heading(self._inlines(block.content), block.level or 1)
            case "list" if block.list:
                return "\n".join(self._items(block.list))
            case "table" if block.table:
                return self._table(block.table)
            case "block_quote":
                return self._blocks(block.blocks or [])
            case "code_block":
                return f"```\n{block.text}\n```"
            case "math":
                return f"$${block.text}$$"
        return self._inlines(block.content).strip()

    def _items(self, found: anydoc.List) -> Iterator[str]:
        style = _NUMERALS.get(found.marker)
        for number, item in enumerate(found.items, found.start):
            marker = item.marker_label or (f"{markdown.numeral(number, style)}." if style else "-")
            yield markdown.item(marker, map(self._block, item.blocks))

    def _table(self, table: anydoc.Table) -> str:
        grid: list[list[Cell]] = []
        for slots in table.grid:
            grid.append(row := [])
            for slot in slots:
                cell = slot.cell
                row.append(
                    Cell(self._blocks(cell.blocks)) if cell else grid[slot.origin_row or 0][slot.origin_col or 0]
                )
        if table.kind == "layout":
            return markdown.blocks(cell.text for cell in dict.fromkeys(cell for row in grid for cell in row))
        return sheets.render(grid) if self._is_workbook else markdown.table(grid, table.header_rows)

    def _inlines(self, inlines: list[anydoc.Inline] | None) -> str:
        runs = groupby(inlines or [], key=lambda inline: bool(inline.style and inline.style.strike))
        texts = ((is_struck, "".join(map(self._inline, run))) for is_struck, run in runs)
        return "".join(markdown.struck(text) if is_struck else text for is_struck, text in texts)

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link" if inline.target:
                address = "" if inline.target.kind == "anchor" else inline.target.value
                return markdown.link(self._inlines(inline.content), address)
            case "image":
                if self._package and inline.source and inline.source.asset_id is not None:
                    self._pictures.append(self._package.mark_picture(self._parts[inline.source.asset_id]))
                return (
                    f" {' '.join(inline.alt.split())} " if inline.alt and not _FILE_NAME.fullmatch(inline.alt) else ""
                )
            case "note_ref" if inline.note_id in self._notes:
                if inline.note_id not in self._numbers:
                    self._numbers[inline.note_id] = len(self._numbers) + 1
                    self._due.append(inline.note_id)
                return f"[^{self._numbers[inline.note_id]}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return f"{markdown.TICKED if inline.checked else markdown.UNTICKED} "
        return inline.text or ""
