"""What a PDF's page shows that its plain text lacks: superscripts, links, ticks, strikes, and words typed over it.

Each is noted against the characters that it concerns, by their place on the page. It is then written into whichever
paragraph or cell holds those characters.
"""

import ctypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from liteparse.types import ParsedPage

from knowledge.readers import markdown

MAX_SCRIPT_CHARACTERS = 12
LEAST_SHIFT, MOST_SHIFT = 0.05, 0.65
"""How far a superscript or subscript is off the line, as a part of the font's size."""
LOWEST_STRIKE, HIGHEST_STRIKE = 0.15, 0.45
"""How far above the baseline a line strikes words out, as a part of the font's size."""
_PASSWORD_FLAG = 1 << 13
_HYPHENS = "-\x02\ufffe"
"""PDFium gives one at the end of a line a code of its own."""


class Box(NamedTuple):
    """An area of a page, in points from its top left."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, area: Any) -> "Box":
        return cls(area.x, area.y, area.x + area.width, area.y + area.height) if area else cls(0, 0, 0, 0)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


@dataclass(slots=True)
class _Character:
    text: str
    x: float
    baseline: float
    size: float
    starts_word: bool
    shown: str | None = None
    """What is written in its place, if that differs."""
    is_placed: bool = False

    def is_in(self, box: Box) -> bool:
        return box.holds(self.x + self.size / 8, self.baseline - self.size / 4)

    def surround(self, before: str, after: str) -> None:
        self.shown = f"{before}{self.text if self.shown is None else self.shown}{after}"


class Marks:
    def __init__(self, page: ParsedPage, source: pdfium.PdfPage, *, is_hyphenated: bool) -> None:
        self._characters = list(_characters(source))
        self._extras: list[tuple[_Character | None, str]] = []
        """What must be in the text, each with the character that carries it there."""
        self._compounds = {} if is_hyphenated else _compounds(self._characters, page.text)
        self._mark_scripts()
        self._mark_strikes(page)
        for note in page.annotations or []:
            if note.uri and note.rect:
                self._mark_link(note.uri, list(map(Box.of, note.quadpoint_rects or [note.rect])))
            elif note.subtype == "strikeout" and note.rect:
                for box in map(Box.of, note.quadpoint_rects or [note.rect]):
                    _strike([character for character in self._characters if character.is_in(box)])
            elif note.subtype == "freetext" and note.contents:
                self._mark_beside(Box.of(note.rect), " ".join(note.contents.split()))
        letters = "".join(page.text.split())
        for field in page.form_fields or []:
            name = field.alternate_name or field.name or ""
            if field.type in ("checkbox", "radio", "radiobutton"):
                self._mark_beside(Box.of(field.rect), markdown.TICKED if field.checked else markdown.UNTICKED, name)
            elif field.value and "".join(field.value.split()) not in letters and not _is_secret(field):
                self._mark_beside(Box.of(field.rect), " ".join(field.value.split()), name)
        self._marked = [character for character in self._characters if character.shown is not None]

    def apply(self, text: str, box: Box) -> str:
        """Return the text of an area with its marks written in."""
        text = self._with_marks(text, box)
        return re.sub(r"\w+", lambda word: self._compounds.get(word[0], word[0]), text) if self._compounds else text

    def _with_marks(self, text: str, box: Box) -> str:
        if not any(character.is_in(box) for character in self._marked):
            return text
        inside = [character for character in self._characters if character.is_in(box)]
        places = [place for place, letter in enumerate(text) if not letter.isspace()]
        result, ours, theirs = list(text), [each.text for each in inside], [text[place] for place in places]
        runs = (
            [(0, 0, len(ours))] if ours == theirs else SequenceMatcher(None, ours, theirs, False).get_matching_blocks()
        )
        for start, other, length in runs:
            for character, place in zip(inside[start : start + length], places[other : other + length], strict=True):
                if character.shown is not None and not character.is_placed:
                    result[place], character.is_placed = character.shown, True
        return "".join(result)

    def outside(self, areas: list[Box], page: Box, text: str) -> str:
        """Return the words that are in none of these areas. liteparse drops a lone number near a page's edge."""
        starts = [place for place, character in enumerate(self._characters) if character.starts_word]
        words = (self._characters[start:end] for start, end in pairwise([*starts, len(self._characters)]))
        lost = (word for word in words if not any(each.is_in(area) for each in word for area in areas))
        found = [_spaced(word) for word in lost if word[0].is_in(page)]
        is_turned = 2 * len(found) > len(starts)  # liteparse turns an upside-down page, and then no area matches
        return " ".join(word for word in found if not (is_turned and word in text))

    def unplaced(self) -> list[str]:
        """Return the links and values that no paragraph took."""
        return list(dict.fromkeys(text for carrier, text in self._extras if not (carrier and carrier.is_placed)))

    def is_garbled(self) -> bool:
        return _are_unknown(self._characters)

    def _mark_strikes(self, page: ParsedPage) -> None:
        """Mark the words under each line that starts and ends with them, as no table's or chart's line does."""
        lines = page.vector_graphics.lines if page.vector_graphics else []
        levels: dict[int, list[_Character]] = {}
        for each in self._characters if lines else []:
            for y in range(
                round(each.baseline - HIGHEST_STRIKE * each.size), round(each.baseline - LOWEST_STRIKE * each.size) + 1
            ):
                levels.setdefault(y, []).append(each)
        for line in lines:
            left, right = sorted((line.x1, line.x2))
            level = levels.get(round(line.y1), []) if abs(line.y1 - line.y2) < 1 else []
            run = [each for each in level if left <= each.x + each.size / 8 <= right]
            is_one_phrase = all(0 <= b.x - a.x < 2 * a.size for a, b in pairwise(run))
            if (
                run
                and is_one_phrase
                and abs(run[0].x - left) < run[0].size / 2
                and right - run[-1].x < 1.4 * run[-1].size
            ):
                _strike(run)

    def _mark_scripts(self) -> None:
        characters, place = self._characters, 1
        while place < len(characters):
            base, first = characters[place - 1], characters[place]
            shift, end = base.baseline - first.baseline, place + 1
            is_near = 0 < first.x - base.x < 1.4 * base.size
            if is_near and LEAST_SHIFT < abs(shift) / base.size < MOST_SHIFT and first.size <= base.size:
                while end < len(characters) and abs(characters[end].baseline - first.baseline) < 0.1:
                    end += 1
                run = characters[place:end]
                is_smaller = first.size < 0.9 * base.size
                if len(run) <= MAX_SCRIPT_CHARACTERS and (
                    is_smaller or (shift > base.size / 5 and not first.starts_word)
                ):
                    _mark_script(run, raised=shift > 0)
                    end += 1  # the character after it is back on the line, and is no subscript of it
            elif is_near and base.size < 0.9 * first.size and 0.1 < -shift / first.size < MOST_SHIFT:
                before = characters[max(place - 3, 0) : place]  # the number with which a footnote begins
                _mark_script([each for each in before if abs(each.baseline - base.baseline) < 0.1], raised=True)
            place = end

    def _mark_link(self, address: str, boxes: list[Box]) -> None:
        words = [character for character in self._characters if any(map(character.is_in, boxes))]
        text = _spaced(words)
        if (link := markdown.link(text, address)) != text:
            self._extras.append((words[-1] if words else None, link))
            if words:
                words[0].surround("[", "")
                words[-1].surround("", link[link.rindex("](") :])

    def _mark_beside(self, box: Box, text: str, name: str = "") -> None:
        """Put a text beside the nearest word on its line, or else at the page's end, after its field's name."""
        x, _ = box.centre
        line = [each for each in self._characters if box.top <= each.baseline - each.size / 4 <= box.bottom]
        nearest = min(line, key=lambda each: max(each.x - box.right, box.left - each.x - each.size / 2), default=None)
        if nearest:
            nearest.surround(*((f"{text} ", "") if nearest.x > x else ("", f" {text}")))
        self._extras.append((nearest, f"{name}: {text}" if name else text))


def is_garbled(page: pdfium.PdfPage) -> bool:
    return _are_unknown(list(_characters(page)))


def _are_unknown(characters: list[_Character]) -> bool:
    """Return whether the fonts do not say which letters they draw. liteparse says so of a list of codes too."""
    unknown = sum(not each.text.isprintable() or each.text == "\ufffd" for each in characters)
    return unknown > max(20, len(characters) / 4)


def _mark_script(run: list[_Character], *, raised: bool) -> None:
    for character in run:
        character.shown = ""
    run[0].shown = markdown.script(_spaced(run), raised=raised)


def _strike(run: list[_Character]) -> None:
    if run and not (run[0].shown or "").startswith("~~"):  # a line may be double
        run[0].surround("~~", "")
        run[-1].surround("", "~~")


def _compounds(characters: list[_Character], text: str) -> dict[str, str]:
    """Return the words that a line's end divides at their hyphen, each as liteparse joins it and as it is written."""
    found = {}
    for place, (hyphen, after) in enumerate(pairwise(characters)):
        if hyphen.text in _HYPHENS and after.baseline - hyphen.baseline > hyphen.size / 2:
            start = re.search(r"\w+$", _spaced(characters[max(place - 40, 0) : place]))
            end = re.match(r"\w+", _spaced(characters[place + 1 : place + 40]))
            if start and end and start[0] + end[0] not in text:
                found[start[0] + end[0]] = f"{start[0]}-{end[0]}"
    return found


def _spaced(characters: list[_Character]) -> str:
    return "".join(" " * each.starts_word + each.text for each in characters).strip()


def _is_secret(field: Any) -> bool:
    return bool(field.field_flags & _PASSWORD_FLAG)


def _characters(page: pdfium.PdfPage) -> Iterator[_Character]:
    """Yield the characters other than spaces, placed as the page is shown."""
    raw, text = pdfium.raw, page.get_textpage()
    left, bottom, right, top = page.get_bbox()
    x, y, matrix, starts_word = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX(), True
    rotation, handle = page.get_rotation(), text.raw
    for index in range(text.count_chars()):
        letter = chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF))
        if letter.isspace():
            starts_word = True
            continue
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        raw.FPDFText_GetMatrix(handle, index, matrix)
        size = raw.FPDFText_GetFontSize(handle, index) * abs(complex(matrix.c, matrix.d))
        edges = (x.value - left, y.value - bottom, right - x.value, top - y.value)  # the distance from each
        yield _Character(letter, edges[rotation // 90], edges[(rotation // 90 + 3) % 4], abs(size) or 1, starts_word)
        starts_word = False
    text.close()
    page.close()
