"""The cells of a PDF's tables."""

from bisect import bisect
from collections.abc import Callable, Iterable
from itertools import pairwise

from liteparse.types import LayoutBlock, ParsedPage, TextItem

from knowledge.readers import markdown
from knowledge.readers.markdown import Cell, Row
from knowledge.readers.pdf.marks import Box, Marks

TOLERANCE = 3
"""In points. Lines that are nearer than this are one."""
MAX_CROSSINGS = 2_000_000
"""A page with more pairs of lines is a drawing."""

_Rule = tuple[float, float, float]
"""Where a line lies, and where it starts and ends."""
_Word = tuple[str, Box]


def unruled(block: LayoutBlock, marks: Marks, plain: Callable[[str], str]) -> list[Row]:
    """Return the cells that liteparse found."""
    rows = [block.header or [], *(block.rows or [])]
    return [[Cell(marks.apply(plain(cell.text), Box.of(cell.bbox))) for cell in row] for row in rows if row]


class Ruled:
    """A page's tables that have lines between their rows and columns.

    liteparse does not see which cells are merged. It can also join several rows of such a table, split a column off,
    or take in the words below it. So these tables stand in for each of its blocks that they overlap.
    """

    def __init__(self, page: ParsedPage, marks: Marks) -> None:
        self._marks = marks
        self._words = [word for item in page.text_items for word in _words(item)]
        self._blocks = [block for block in page.blocks or [] if block.kind not in ("rule", "figure")]
        self.areas: list[Box] = []
        self._grids: dict[Box, list[Row]] = {}
        for across, down in sorted(
            _lattices(*_rules(page)), key=lambda pair: _extent(pair[0])[1] - _extent(pair[0])[0]
        ):
            self._add(across, down)

    def instead_of(self, block: LayoutBlock) -> list[tuple[Box, list[Row] | str]] | None:
        """Return the tables that a block is the first to overlap, and its lines outside them, or None to keep it."""
        area = Box.of(block.bbox)
        if not (overlapped := [each for each in self.areas if _overlaps(each, area)]) or block not in self._blocks:
            return None
        found: list[tuple[Box, list[Row] | str]] = [(e, self._grids.pop(e)) for e in overlapped if e in self._grids]
        others = [
            Box.of(each.bbox) for each in self._blocks if not any(_overlaps(e, Box.of(each.bbox)) for e in self.areas)
        ]
        rest = [word for word in self._words if area.holds(*word[1].centre)]
        rest = [word for word in rest if not any(each.holds(*word[1].centre) for each in self.areas + others)]
        self._words = [word for word in self._words if word not in rest]
        found += [(box, self._marks.apply(text, box)) for text, box in _lines(rest)]
        return sorted(found, key=lambda pair: pair[0].top)

    def _add(self, across: list[_Rule], down: list[_Rule]) -> None:
        ys, xs = _edges(across, *_extent(down)), _edges(down, *_extent(across))
        area = Box(xs[0], ys[0], xs[-1], ys[-1])
        if len(xs) < 3 or len(ys) < 3 or any(_overlaps(area, other) for other in self.areas):
            return
        boxes = _boxes(xs, ys, across, down)
        words: dict[Box, list[_Word]] = {box: [] for row in boxes for box in row}
        for text, box in self._words:
            x, y = box.centre
            if area.holds(x, y):
                words[boxes[bisect(ys[:-1], y) - 1][bisect(xs[:-1], x) - 1]].append((text, box))
        lines = {box: [text for text, _ in _lines(each)] for box, each in words.items()}
        blocks = [block for block in self._blocks if _overlaps(area, Box.of(block.bbox))]
        if blocks and _is_fully_ruled(list(lines.values()), len(ys) - 1, len(xs) - 1, blocks):
            cells = {box: Cell(self._marks.apply(" ".join(each), box)) for box, each in lines.items()}
            self.areas.append(area)
            self._grids[area] = [[cells[box] for box in row] for row in boxes]


def _words(item: TextItem) -> list[_Word]:
    return [(word.text, Box.of(word)) for word in item.words] or [(item.text, Box.of(item))]


def _is_fully_ruled(cells: list[list[str]], height: int, width: int, blocks: list[LayoutBlock]) -> bool:
    """Return whether lines divide all of a table's values, and are not those of a chart or of groups of cells."""
    rows = [row for block in blocks for row in (block.header, *(block.rows or [])) if row]
    is_stacked = any(sum(map(markdown.is_value, lines)) > 1 for lines in cells)
    if not rows:
        return not is_stacked and 2 * sum(map(bool, cells)) > len(cells)
    return width >= max(sum(bool(cell.text) for cell in row) for row in rows) and not (
        is_stacked and len(rows) > height
    )


def _lattices(across: list[_Rule], down: list[_Rule]) -> list[tuple[list[_Rule], list[_Rule]]]:
    """Group the lines that meet, those across and those down."""
    groups: list[tuple[list[_Rule], set[_Rule]]] = []
    for rule in across if len(across) * len(down) <= MAX_CROSSINGS else []:
        rules, met = [rule], {other for other in down if _reaches(rule, other[0]) and _reaches(other, rule[0])}
        for joined in [group for group in groups if not met.isdisjoint(group[1])]:
            groups.remove(joined)
            rules, met = rules + joined[0], met | joined[1]
        if met:
            groups.append((rules, met))
    return [(rules, list(met)) for rules, met in groups]


def _reaches(rule: _Rule, place: float) -> bool:
    return rule[1] - TOLERANCE <= place <= rule[2] + TOLERANCE


def _extent(rules: list[_Rule]) -> tuple[float, float]:
    return min(rule[1] for rule in rules), max(rule[2] for rule in rules)


def _overlaps(area: Box, box: Box) -> bool:
    width = min(area.right, box.right) - max(area.left, box.left)
    return width > 1 and min(area.bottom, box.bottom) - max(area.top, box.top) > TOLERANCE


def _rules(page: ParsedPage) -> tuple[list[_Rule], list[_Rule]]:
    lines = page.vector_graphics.lines if page.vector_graphics else []
    across = [
        (e.y1, min(e.x1, e.x2), max(e.x1, e.x2)) for e in lines if abs(e.y1 - e.y2) < 1 and abs(e.x1 - e.x2) > TOLERANCE
    ]
    down = [
        (e.x1, min(e.y1, e.y2), max(e.y1, e.y2)) for e in lines if abs(e.x1 - e.x2) < 1 and abs(e.y1 - e.y2) > TOLERANCE
    ]
    return across, down


def _edges(rules: list[_Rule], start: float, end: float) -> list[float]:
    """Return where the rows or the columns begin and end. A table need have no frame."""
    edges: list[float] = []
    for place in sorted(rule[0] for rule in rules):
        if not edges or place - edges[-1] > TOLERANCE:
            edges.append(place)
    return [start] * (start < edges[0] - TOLERANCE) + edges + [end] * (end > edges[-1] + TOLERANCE)


def _boxes(xs: list[float], ys: list[float], across: list[_Rule], down: list[_Rule]) -> list[list[Box]]:
    """Return, for each place of the grid, the area of its cell. With no line between them, two places are one cell."""
    tops, sides = (
        [[r for r in rules if abs(r[0] - at) <= TOLERANCE] for at in edges]
        for rules, edges in ((across, ys), (down, xs))
    )
    middles_x, middles_y = ([(a + b) / 2 for a, b in pairwise(edges)] for edges in (xs, ys))
    grid: dict[tuple[int, int], Box] = {}
    for top, y in enumerate(middles_y):
        for left, x in enumerate(middles_x):
            if (top, left) in grid:
                continue
            right, bottom = left + 1, top + 1
            while right < len(middles_x) and (top, right) not in grid and not _crosses(sides[right], y):
                right += 1
            while bottom < len(middles_y) and not _crosses(tops[bottom], x):
                bottom += 1
            box = Box(xs[left], ys[top], xs[right], ys[bottom])
            grid |= {(row, column): box for row in range(top, bottom) for column in range(left, right)}
    return [[grid[row, column] for column in range(len(middles_x))] for row in range(len(middles_y))]


def _crosses(rules: Iterable[_Rule], place: float) -> bool:
    return any(start <= place <= end for _, start, end in rules)


def _lines(words: list[_Word]) -> list[_Word]:
    lines: list[_Word] = []
    for text, box in words:
        before, last = lines[-1] if lines else ("", None)
        if last and box.top < last.bottom - TOLERANCE and box.bottom > last.top + TOLERANCE:
            space = " " * (abs(box.left - last.right) >= 1)
            lines[-1] = (
                before + space + text,
                Box(last.left, min(last.top, box.top), box.right, max(last.bottom, box.bottom)),
            )
        else:
            lines.append((text, box))
    return lines


class RunningHeader:
    """Gives a table that runs on from the foot of one page to the head of the next its header again."""

    def __init__(self) -> None:
        self._header: Row = []
        self._last_values: list[bool] = []
        self._runs_on_to = 0

    def complete(self, grid: list[Row], page: ParsedPage, box: Box) -> list[Row]:
        if not grid:
            return grid
        follows = page.page_num == self._runs_on_to and box.top < page.height / 5 and len(grid[0]) == len(self._header)
        is_repeated = [cell.text for cell in grid[0]] == [cell.text for cell in self._header]
        values = _values(grid[0])
        if follows and not is_repeated and (any(values) or values == self._last_values):
            grid = [self._header, *grid]
        self._header = next((row for row in grid if row[0] is not row[-1]), grid[0])
        self._last_values = _values(grid[-1])
        self._runs_on_to = page.page_num + 1 if box.bottom > page.height * 3 / 4 else 0
        return grid


def _values(row: Row) -> list[bool]:
    return [markdown.is_value(cell.text) for cell in row]
