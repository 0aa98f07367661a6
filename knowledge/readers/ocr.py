"""Recognising the words in a picture with RapidOCR, and putting them in lines, columns and tables."""

import math
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import groupby, pairwise
from statistics import mean, median
from typing import TYPE_CHECKING, Any, NamedTuple

from flows.files import isolation
from knowledge.readers import markdown
from knowledge.readers.markdown import Cell

if TYPE_CHECKING:
    from PIL.Image import Image

HOW_TO_INSTALL = 'OCR, which is not installed; install Qadra with the extra "ocr", as in pip install "qadra[ocr]"'
LANE = isolation.Lane("qadra-ocr", at_once=1, seconds=240, memory_bytes=4096 << 20)
"""OCR waits in a line of its own, so that it never holds up the files that take a moment."""
SIDE_PIXELS = 2000
THREADS = 2
LEAST_CONFIDENCE, UPRIGHT_CONFIDENCE = 0.5, 0.9
MOST_DOUBT = math.radians(5)
LEAST_COLUMN_LINES = 4
PROSE_CHARACTERS = 30
"""Side by side, phrases of this length are columns of prose, and shorter ones are a table's cells."""


class _Phrase(NamedTuple):
    text: str
    confidence: float
    left: float
    right: float
    middle: float
    height: float


_Line = list[_Phrase]


def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def completed(known: str, picture: "Image") -> str:
    """Return a page's text with what else its picture shows. The text that the page has is exact, so it is kept."""
    letters = _letters(known)
    phrases = [phrase for phrase in _upright(picture) if phrase.confidence >= LEAST_CONFIDENCE]
    fresh = [phrase for phrase in phrases if len(own := _letters(phrase.text)) < 6 or own not in letters]
    return markdown.blocks([known, *(block for section in _sections(fresh) for block in _blocks(_lines(section)))])


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    options = {"log_level": "critical", "use_cls": False, "text_score": 0.0, "max_side_len": SIDE_PIXELS}
    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": THREADS for kind in ("intra", "inter")}
    return RapidOCR(params={f"Global.{name}": value for name, value in options.items()} | threads)


def _upright(picture: "Image") -> list[_Phrase]:
    """Return the phrases of a page, which may lie on its side or its head."""
    phrases, is_sideways = _recognise(picture)
    if is_sideways:
        phrases, _ = _recognise(picture := picture.rotate(90, expand=True))
    if phrases and _confidence(phrases) < UPRIGHT_CONFIDENCE:
        return max(phrases, _recognise(picture.rotate(180))[0], key=_confidence)
    return phrases


def _confidence(phrases: list[_Phrase]) -> float:
    return mean(phrase.confidence for phrase in phrases) if phrases else 0


def _recognise(picture: "Image") -> tuple[list[_Phrase], bool]:
    """Return the phrases, placed as if the page were straight, and whether most of them run downwards."""
    found = _engine()(picture)
    if not getattr(found, "txts", None):
        return [], False
    boxes = [[complex(*corner) for corner in box] for box in found.boxes.tolist()]  # clockwise from the top left
    tops, sides = [box[1] - box[0] for box in boxes], [abs(box[3] - box[0]) for box in boxes]
    slope = _slope(boxes, median(sides))
    phrases = []
    for text, confidence, box, height in zip(found.txts, found.scores, boxes, sides, strict=True):
        corners = [corner * complex(math.cos(slope), -math.sin(slope)) for corner in box]
        phrases.append(
            _Phrase(text.strip(), confidence, corners[0].real, corners[1].real, sum(corners).imag / 4, height)
        )
    return [phrase for phrase in phrases if phrase.text], sum(sides) > 1.5 * sum(map(abs, tops))


def _slope(boxes: list[list[complex]], height: float) -> float:
    """Return the angle by which a page is askew. Short phrases show it badly, so near angles are tried as well."""
    tops, centres = [box[1] - box[0] for box in boxes], [sum(box) / 4 for box in boxes]
    direction = sum(top * abs(top) for top in tops)
    shown, doubt = math.atan2(direction.imag, direction.real), min(height / max(map(abs, tops)) / 2, MOST_DOUBT)

    def alignment(angle: float) -> float:
        levels = sorted(centre.imag * math.cos(angle) - centre.real * math.sin(angle) for centre in centres)
        return sum(max(0, 1 - 2 * (below - above) / height) for above, below in pairwise(levels))

    return max((shown + doubt * step / 20 for step in sorted(range(-20, 21), key=abs)), key=alignment)


def _sections(phrases: list[_Phrase]) -> Iterator[list[_Phrase]]:
    """Yield a page's parts in the order of reading: columns of prose in turn, between what runs across them."""
    prose = [phrase for phrase in phrases if len(phrase.text) >= PROSE_CHARACTERS]

    def lines_beside(x: float) -> int:
        left = [phrase for phrase in prose if phrase.right <= x]
        return sum(p.left > x and any(abs(p.middle - other.middle) < p.height for other in left) for p in prose)

    gutter = max((phrase.left - 1 for phrase in prose), key=lines_beside, default=0)
    if lines_beside(gutter) < max(LEAST_COLUMN_LINES, len(phrases) / 6):
        yield phrases
        return
    downwards = sorted(phrases, key=lambda phrase: phrase.middle)
    for is_across, group in groupby(downwards, key=lambda phrase: phrase.left < gutter < phrase.right):
        band = list(group)
        if is_across:
            yield band
        else:
            yield from _sections([phrase for phrase in band if phrase.left < gutter])
            yield from _sections([phrase for phrase in band if phrase.left >= gutter])


def _lines(phrases: list[_Phrase]) -> list[_Line]:
    """Group phrases in lines. Those with no more than a space between them become one."""
    rows: list[_Line] = []
    for phrase in sorted(phrases, key=lambda each: each.middle):
        if rows and phrase.middle - rows[-1][0].middle < min(phrase.height, rows[-1][0].height) / 2:
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    lines: list[_Line] = []
    for row in rows:
        line: _Line = []
        lines.append(line)
        for phrase in sorted(row, key=lambda each: each.left):
            if line and phrase.left - line[-1].right < phrase.height / 3:
                line[-1] = line[-1]._replace(text=f"{line[-1].text} {phrase.text}", right=phrase.right)
            else:
                line.append(phrase)
    return lines


def _blocks(lines: list[_Line]) -> Iterator[str]:
    for _, group in groupby(lines, key=lambda line: len(line) > 1):
        for run in _paragraphs(list(group)):
            columns = _columns(run)
            texts = [
                [" ".join(p.text for p in line if left <= p.left <= right) for left, right in columns] for line in run
            ]
            if len(run) < 2 or len(columns) < max(2, *map(len, run)) or len(run[0]) < 2:
                yield "\n".join(" ".join(phrase.text for phrase in line) for line in run)
            else:
                yield markdown.table([list(map(Cell, row)) for row in texts])


def _paragraphs(lines: list[_Line]) -> Iterator[list[_Line]]:
    start = 0
    for place in range(1, len(lines)):
        above, below = lines[place - 1][0], lines[place][0]
        if below.middle - above.middle > (3 if len(lines[place]) > 1 else 1.7) * max(above.height, below.height):
            yield lines[start:place]
            start = place
    yield lines[start:]


def _columns(lines: list[_Line]) -> list[tuple[float, float]]:
    """Return the stretches from left to right that hold words, with a gap in every line between them."""
    columns: list[tuple[float, float]] = []
    for left, right in sorted((phrase.left, phrase.right) for line in lines for phrase in line):
        if columns and left <= columns[-1][1]:
            columns[-1] = (columns[-1][0], max(right, columns[-1][1]))
        else:
            columns.append((left, right))
    return columns
