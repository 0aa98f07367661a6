"""Reading the text out of a file."""

import io
import logging
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from flows.files.text import UnreadableFile, decode
from qadra.core import jsonvalues
from qadra.core.errors import Invalid

MAX_CHARACTERS = 20_000_000
MAX_PAGES = 5000
MAX_UNZIPPED_BYTES = 200 * 1024 * 1024
MAX_HTML_BYTES = 10 * 1024 * 1024
MAX_SOURCE_CHARACTERS = 500
MAX_TITLE_CHARACTERS = 300

TEXT, MARKDOWN, HTML, PDF, WORD, JSON_LINES = "text", "markdown", "html", "pdf", "word", "jsonl"
KINDS = {
    **dict.fromkeys(["", ".txt", ".text", ".rst", ".log", ".csv", ".tsv", ".json"], TEXT),
    **dict.fromkeys([".md", ".markdown"], MARKDOWN),
    **dict.fromkeys([".html", ".htm", ".xhtml"], HTML),
    **dict.fromkeys([".jsonl", ".ndjson"], JSON_LINES),
    ".pdf": PDF,
    ".docx": WORD,
}
_BLOCKS = "p div li tr br h1 h2 h3 h4 h5 h6 pre blockquote section article header footer dt dd caption figcaption"
_WRAPPERS = "ins moveTo sdt sdtContent smartTag customXml fldSimple"
"""Word's tracked insertions, content controls and fields. python-docx skips the text inside them."""

logging.getLogger("pypdf").setLevel(logging.ERROR)  # it warns of every flaw that it works around


@dataclass(frozen=True)
class ExtractedText:
    title: str
    pages: list[tuple[int | None, str]]
    """Each page's number and text. Only a PDF's pages are numbered."""

    @property
    def text(self) -> str:
        return "\n\n".join(text for _, text in self.pages)


def kind_of(name: str) -> str:
    if kind := KINDS.get(suffix := PurePath(name).suffix.lower()):
        return kind
    raise UnreadableFile(
        f"{name}: cannot read {suffix} files; use text, Markdown, HTML, PDF, Word (.docx) or JSON Lines"
    )


def read(name: str, kind: str, content: bytes, encoding: str = "") -> ExtractedText:
    """Extract the title and text of a file. The message of any `UnreadableFile` starts with the file's name."""
    try:
        return _cleaned(*_READERS[kind](content, encoding))
    except UnreadableFile as error:
        raise UnreadableFile(f"{name}: {error.message}") from None
    except Exception as error:  # a damaged file can raise anything inside a parser
        raise UnreadableFile(f"{name}: it is damaged, or is not a {kind.upper()} file ({str(error)[:200]})") from None


def _cleaned(title: str, pages: Iterable[tuple[int | None, str]]) -> ExtractedText:
    kept, length = [], 0
    for number, text in pages:
        if (length := length + len(text)) > MAX_CHARACTERS:
            raise UnreadableFile(f"it holds more than {MAX_CHARACTERS:,} characters; split it")
        if text := text.strip():
            kept.append((number, jsonvalues.clean_text(text)))
    if not kept:
        raise UnreadableFile("it holds no text; a scan or a picture needs OCR first")
    return ExtractedText(" ".join(jsonvalues.clean_text(title).split())[:MAX_TITLE_CHARACTERS], kept)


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
    return str(source), _cleaned(title, [(None, data["text"].strip() or title)])


TitleAndPages = tuple[str, Iterable[tuple[int | None, str]]]


def _text(content: bytes, encoding: str) -> TitleAndPages:
    return "", [(None, decode(content, encoding))]


def _markdown(content: bytes, encoding: str) -> TitleAndPages:
    text = decode(content, encoding)
    heading = re.match(r"(?:---\n.{0,4000}?\n---\n)?\s*# +([^\n]+)", text, re.DOTALL)
    return heading[1] if heading else "", [(None, text)]


def _html(content: bytes, encoding: str) -> TitleAndPages:
    from bs4 import BeautifulSoup, Tag
    from bs4.element import PreformattedString

    if len(content) > MAX_HTML_BYTES:
        raise UnreadableFile(f"it is larger than {MAX_HTML_BYTES:,} bytes, the limit for HTML")
    page = BeautifulSoup(decode(content, encoding), "lxml")
    title, blocks, parts = page.title.get_text() if page.title else "", _BLOCKS.split(), []
    stack: list[Any] = [page.find("main") or page]
    while stack:
        node = stack.pop()
        if not isinstance(node, Tag):
            if not isinstance(node, PreformattedString):  # such as a comment
                parts.append(node if type(node) is str else re.sub(r"\s+", " ", node))
        elif node.name == "pre":
            parts.append(f"\n{node.get_text()}\n")
        elif node.name not in ("head", "script", "style", "template", "noscript", "nav", "svg"):
            edge = "\n" if node.name in blocks else ""
            if node.name == "p" and node.parent and node.parent.name in ("td", "th"):
                edge = " "  # word processors and wikis wrap each cell's text in one, and a row must stay a line
            stack += [" | " if node.name in ("td", "th") else edge, *reversed(node.contents), edge]
    lines = (line.strip().removesuffix("|").rstrip() for line in "".join(parts).split("\n"))
    return title, [(None, "\n".join(filter(None, lines)))]


def _pdf(content: bytes, encoding: str) -> TitleAndPages:
    from pypdf import PdfReader

    pdf = PdfReader(io.BytesIO(content))
    if pdf.is_encrypted and not pdf.decrypt(""):
        raise UnreadableFile("it needs a password; save a copy without one")
    if len(pdf.pages) > MAX_PAGES:
        raise UnreadableFile(f"it has more than {MAX_PAGES:,} pages; split it")
    title = str(pdf.metadata.title or "") if pdf.metadata else ""
    return title, ((number, page.extract_text()) for number, page in enumerate(pdf.pages, 1))


def _word(content: bytes, encoding: str) -> TitleAndPages:
    import docx
    from docx.oxml.ns import qn
    from docx.table import Table
    from lxml import etree

    def lines(container: Any) -> Iterator[str]:
        for block in container.iter_inner_content():
            if isinstance(block, Table):
                for row in block.rows:
                    cells = dict.fromkeys(row.cells)  # a merged cell is repeated for each of its columns
                    yield " | ".join(" ".join(lines(cell)) for cell in cells)
            elif block.text.strip():
                yield block.text

    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_UNZIPPED_BYTES:
        raise UnreadableFile(f"it unpacks to more than {MAX_UNZIPPED_BYTES:,} bytes")
    document = docx.Document(io.BytesIO(content))
    etree.strip_tags(document.element.body, *(qn(f"w:{tag}") for tag in _WRAPPERS.split()))
    return document.core_properties.title or "", [(None, "\n".join(lines(document)))]


_READERS = {TEXT: _text, JSON_LINES: _text, MARKDOWN: _markdown, HTML: _html, PDF: _pdf, WORD: _word}
