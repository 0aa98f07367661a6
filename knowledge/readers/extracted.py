"""What a parser finds in a file, and the text that is made of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from flows.files.text import UnreadableFile
from qadra.core import jsonvalues

MAX_CHARACTERS = 20_000_000
MAX_TITLE_CHARACTERS = 300
NEEDS_PASSWORD = "it needs a password; save a copy without one"
HAS_COMMENTS = "its comments are left out"
PICTURE_MARK = "\ufdd1"
"""Starts a paragraph that holds a picture's number, where its words belong. Unicode keeps this code out of all text."""

Page = tuple[int | None, str]
"""A page's number and text. Only a PDF's pages, slides and the pages of a TIFF are numbered."""


@dataclass(kw_only=True)
class Parsed:
    """A parser's result, which leaves its process as JSON."""

    title: str = ""
    pages: list[Page] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    scans: list[int] = field(default_factory=list)
    """The numbers of the pages that need OCR."""
    pictures: list[int] = field(default_factory=list)
    """The numbers that follow `PICTURE_MARK` in the pages. As with a scan's, the parser's `picture_of` takes them."""
    attachments: list[tuple[str, str, str]] = field(default_factory=list)
    """The name, the content in base64, and the encoding of each file inside this one that is yet to be read."""


@dataclass(frozen=True)
class ExtractedText:
    title: str
    pages: list[Page]
    warnings: list[str] = field(default_factory=list)
    """What the file shows that the text lacks, or may have wrong."""

    @property
    def text(self) -> str:
        return "\n\n".join(text for _, text in self.pages)


def require_size(pages: Iterable[Page]) -> None:
    if sum(len(text) for _, text in pages) > MAX_CHARACTERS:
        raise UnreadableFile(f"it holds more than {MAX_CHARACTERS:,} characters; split it")


def cleaned(title: str, pages: list[Page], warnings: Iterable[str] = ()) -> ExtractedText:
    """Return a text that can be stored, without its empty pages."""
    require_size(pages)
    kept = [(number, jsonvalues.clean_text(text.strip())) for number, text in pages if text.strip()]
    notes = list(map(jsonvalues.clean_text, warnings))
    if not kept:
        raise UnreadableFile("; ".join(["it holds no text", *notes[:3]]))
    return ExtractedText(" ".join(jsonvalues.clean_text(title).split())[:MAX_TITLE_CHARACTERS], kept, notes)
