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


class Unruled:
    """The tables that liteparse infers from the gaps between words.

    With headings on the left of their columns and numbers on the right, it puts a heading over the wrong column, or
    leaves the header out of the table. So a header with one phrase for each column is given to the columns in turn.
    It also takes a row with an empty cell for the second line of the row above.
    """

    def __init__(self, page: ParsedPage, marks: Marks, plain: Callable[[str], str]) -> None:
        self._marks, self._plain = marks, plain
        self._words = [word for item in page.text_items for word in _words(item)]

    def cells(self, block: LayoutBlock) -> list[Row]:
        rows = [row for row in (block.header, *(block.rows or [])) if row]
        found = [[(self._plain(cell.text), Box.of(cell.bbox)) for cell in row] for row in rows]
        if found and not all(text for text, _ in found[0]) and (boxes := [box for text, box in found[0] if text]):
            whole = Box.of(block.bbox)
            phrases = self._phrases(whole._replace(top=min(b.top for b in boxes), bottom=max(b.bottom for b in boxes)))
            if len(phrases) == len(found[0]) and _letters(phrases) == _letters(found[0]):
                found[0] = phrases
        return [self._row(part) for row in found for part in self._unstacked(row)]

    def header_in(self, above: LayoutBlock, block: LayoutBlock, grid: list[Row]) -> Row:
        """Return the cells of the line just above a table, if the table begins with values and that line heads them."""
        line = Box.of(above.bbox)
        if not (
            grid and any(_values(grid[0])) and abs(Box.of(block.bbox).top - line.bottom) < 2 * (line.bottom - line.top)
        ):
            return []
        phrases = self._phrases(line)
        is_header = len(phrases) == len(grid[0]) and not any(markdown.is_value(text) for text, _ in phrases)
        return self._row(phrases) if is_header else []

    def _unstacked(self, row: list[_Word]) -> list[list[_Word]]:
        """Cut a row in which a cell has one number above another, at each line that has a number."""
        if not any(sum(map(markdown.is_value, text.split())) > 1 for text, _ in row):
            return [row]
        cells = [self._lines_of(cell, row) for cell in row]
        values = [[box for text, box in lines if markdown.is_value(text)] for lines in cells]
        if max(map(len, values)) < 2 or _letters([line for lines in cells for line in lines]) != _letters(row):
            return [row]
        starts: list[Box] = []
        for box in sorted((box for boxes in values for box in boxes), key=lambda box: box.top):
            if not starts or box.centre[1] > starts[-1].bottom:
                starts.append(box)
        tops = [box.top for box in starts[1:]]
        return [
            [_joined([line for line in lines if bisect(tops, line[1].centre[1]) == place]) for lines in cells]
            for place in range(len(starts))
        ]

    def _lines_of(self, cell: _Word, row: list[_Word]) -> list[_Word]:
        """Return a cell's lines. liteparse gives the place of the first only, so its words are sought below that."""
        wanted, area, words = _letters([cell]), cell[1], []
        columns = [box for text, box in row if text]
        for text, box in self._words:
            x, y = box.centre
            is_next = y > area.top and wanted.startswith(text)
            if is_next and min(columns, key=lambda each: max(each.left - x, x - each.right)) == area:
                words.append((text, box))
                wanted = wanted.removeprefix(text)
        return _lines(words)

    def _row(self, phrases: list[_Word]) -> Row:
        return [Cell(self._marks.apply(text, box)) for text, box in phrases]

    def _phrases(self, area: Box) -> list[_Word]:
        """Return the groups of words with more than a space between them, if an area has just one line."""
        words = [word for word in self._words if area.holds(*word[1].centre)]
        if len(_lines(words)) != 1:
            return []
        groups: list[list[_Word]] = []
        for text, box in sorted(words, key=lambda word: word[1].left):
            if not groups or box.left - groups[-1][-1][1].right > (box.bottom - box.top) / 2:
                groups.append([])
            groups[-1].append((text, box))
        return [phrase for group in groups for phrase in _lines(group)]


def _joined(lines: list[_Word]) -> _Word:
    lefts, tops, rights, bottoms = zip(*[box for _, box in lines] or [Box.of(None)], strict=True)
    return " ".join(text for text, _ in lines), Box(min(lefts), min(tops), max(rights), max(bottoms))


def _letters(phrases: list[_Word]) -> str:
    return "".join("".join(text.split()) for text, _ in phrases)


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
