"""Reading a web page as Markdown."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from flows.files.text import UnreadableFile, decode
from knowledge.readers import markdown
from knowledge.readers.extracted import Parsed
from knowledge.readers.markdown import Cell
from qadra.core import charsets

MAX_BYTES = 10 * 1024 * 1024
MAX_COLUMN_SPAN = 1000

_UNSEEN = frozenset(["title", "script", "style", "template", "noscript", "nav", "datalist", "desc", "annotation"])
_HIDING = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_STRIKING = re.compile(r"text-decoration(?:-line)?\s*:[^;]{0,40}line-through", re.IGNORECASE)
_SHIFT = re.compile(r"vertical-align\s*:\s*(super|sub)", re.IGNORECASE)
_BLOCKS = frozenset(
    "p div li tr td th blockquote section article main aside header footer address dl dt dd caption figure "  # noqa: SIM905
    "figcaption form fieldset legend details summary center hr text".split()
)
_MATH = {"msup": "{0}^{{{1}}}", "msub": "{0}_{{{1}}}", "msubsup": "{0}_{{{1}}}^{{{2}}}", "mroot": "\\sqrt[{1}]{{{0}}}"}
_MATH |= {
    "mfrac": "\\frac{{{0}}}{{{1}}}",
    "mover": _MATH["msup"],
    "munder": _MATH["msub"],
    "munderover": _MATH["msubsup"],
}
_BREAK = "\0"
"""Stands between blocks until they are joined. No decoded text holds one."""

Element = Any


def parse(content: bytes, encoding: str) -> Parsed:
    if len(content) > MAX_BYTES:
        raise UnreadableFile(f"it is larger than {MAX_BYTES:,} bytes, the limit for HTML")
    declared = charsets.declared(content, "text/html", encoding)
    title, text = convert(decode(content, "" if declared == "utf-8" else declared))
    return Parsed(title=title, pages=[(None, text)])


def convert(html: str) -> tuple[str, str]:
    """Return a page's title and its text."""
    # The parser would drop whatever follows these, which a browser shows.
    html = re.sub(r"(?i)</(?:html|body)\s*>", "", html)
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    if (page := etree.fromstring(html.encode(errors="replace") or b" ", parser)) is None:
        return "", ""
    try:
        if any("depth" in error.message for error in parser.error_log):
            raise RecursionError
        return page.findtext("head/title") or "", markdown.blocks(_blocks(page))
    except RecursionError:
        raise UnreadableFile("its elements are nested too deeply") from None


def _blocks(element: Element) -> list[str]:
    return _split(_content(element))


def _split(text: str) -> list[str]:
    return [block.strip() for block in text.split(_BREAK) if block.strip()]


def _block(text: str) -> str:
    return f"{_BREAK}{text}{_BREAK}"


def _content(element: Element) -> str:
    parts = [_words(element.text)]
    for child in element:
        parts += [_render(child), _words(child.tail)]
    joined: list[str] = []
    for part in filter(None, parts):
        if part := part.lstrip(" ") if joined and joined[-1][-1] in " \n" else part:
            joined.append(part)
    return "".join(joined)


def _words(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")


def _is_hidden(element: Element) -> bool:
    is_marked = element.get("hidden") not in (None, "until-found") or _HIDING.search(element.get("style", ""))
    return element.tag in _UNSEEN or element.get("role") == "navigation" or bool(is_marked)


def _render(element: Element) -> str:
    if _is_hidden(element):
        return ""
    match tag := element.tag:
        case "br":
            return "\n"
        case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
            first, *rest = _blocks(element) or [""]
            return _block(_BREAK.join([markdown.heading(first, int(tag[1])), *rest]))
        case "pre":
            for line_break in element.iter("br"):
                line_break.text = "\n"
            return _block("```\n" + "".join(element.itertext()).strip("\n") + "\n```")
        case "ul" | "ol":
            return _block("\n".join(_items(element)))
        case "table":
            return _block(_table(element))
        case "a":
            first, *rest = (text := _content(element)).lstrip(_BREAK + " ").split(_BREAK)
            linked = markdown.link(first if rest else text, element.get("href", ""))
            return _block(_BREAK.join([linked, *rest])) if rest else linked
        case "img":
            return _words(element.get("alt"))
        case "input" | "select" | "textarea" | "button":
            return f" {_value(element)} "
        case "math":
            return f"${element.get('alttext') or _math(element)}$"
    if tag in ("del", "s", "strike") or _STRIKING.search(element.get("style", "")):
        struck = _BREAK.join(map(markdown.struck, _content(element).split(_BREAK)))
        return _block(struck) if tag in _BLOCKS else struck
    shift = _SHIFT.search(element.get("style", "")) if tag == "span" else None
    if shift or tag in ("sup", "sub"):
        return markdown.script(_content(element), raised=(shift[1].lower() if shift else tag) != "sub")
    return _block(_content(element)) if tag in _BLOCKS else _content(element)


def _items(element: Element) -> Iterator[str]:
    step = -1 if "reversed" in element.attrib else 1
    number = _integer(element, "start", 1 if step > 0 else len(element.findall("li")))
    yield from filter(None, [_words(element.text).strip()])
    for child in element:
        if child.tag != "li":
            yield from _split(_render(child))
        elif not _is_hidden(child):
            number = _integer(child, "value", number)
            marker = f"{markdown.numeral(number, element.get('type', '1'))}." if element.tag == "ol" else "-"
            if parts := _blocks(child):
                yield markdown.item(marker, parts)
            number += step
        yield from filter(None, [_words(child.tail).strip()])


def _table(element: Element) -> str:
    rows = [row for row in _own(element, ("tr",)) if not _is_hidden(row)]
    rows.sort(key=lambda row: {"thead": 0, "tfoot": 2}.get(row.getparent().tag, 1))
    cells = [[cell for cell in _own(row, ("td", "th")) if not _is_hidden(cell)] for row in rows]
    has_headings = any(cell.tag == "th" for row in cells for cell in row)
    is_frame = element.find(".//table") is not None or all(len(row) < 2 for row in cells)
    if element.get("role") == "presentation" or (is_frame and not has_headings):
        return _content(element)  # it only lays the page out
    grid: list[dict[int, Cell]] = [{} for _ in rows]
    for top, row in enumerate(cells):
        left = 0
        for each in row:
            while left in grid[top]:
                left += 1
            cell = Cell("\n".join(_blocks(each)))
            width = min(max(_integer(each, "colspan", 1), 1), MAX_COLUMN_SPAN)
            for covered in range(top, min(top + (max(_integer(each, "rowspan", 1), 0) or len(rows)), len(rows))):
                if rows[covered].getparent() is rows[top].getparent():
                    grid[covered].update(dict.fromkeys(range(left, left + width), cell))
            each.clear(keep_tail=True)
    filled = [[row.get(index) or Cell() for index in range(max(row, default=-1) + 1)] for row in grid]
    header_rows = sum(
        row.getparent().tag == "thead" and any(c.text for c in each) for row, each in zip(rows, filled, strict=True)
    )
    return _content(element) + _block(markdown.table(filled, header_rows))  # first what is in no cell, as a caption


def _own(element: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    """Yield a table's rows or a row's cells, and not those of a table inside it."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag != "table" and not _is_hidden(child):
            yield from _own(child, tags)


def _value(control: Element) -> str:
    if control.tag == "select":
        options = list(control.iter("option"))
        chosen = [each for each in options if "selected" in each.attrib] or options[: "multiple" not in control.attrib]
        return ", ".join(_content(option).strip() for option in chosen)
    if control.tag != "input":
        return _content(control).strip()
    if (kind := control.get("type", "").lower()) in ("checkbox", "radio"):
        return markdown.TICKED if "checked" in control.attrib else markdown.UNTICKED
    return "" if kind in ("hidden", "password") else _words(control.get("value"))


def _math(element: Element) -> str:
    """Return MathML as LaTeX."""
    parts = [_math(child) for child in element if not child.tag.startswith("annotation")]
    if element.tag in _MATH:
        return _MATH[element.tag].format(*parts, "", "", "")
    text = (element.text or "").strip() + {"mtable": "; ", "mtr": ", "}.get(element.tag, "").join(parts)
    return f"\\sqrt{{{text}}}" if element.tag == "msqrt" else text


def _integer(element: Element, attribute: str, default: int) -> int:
    found = re.match(r"\s*(-?\d{1,9})", element.get(attribute, ""))
    return int(found[1]) if found else default
