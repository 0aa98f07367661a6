"""The kinds of file that can be read. A waiting job stores its kind, so none is ever renamed."""

from pathlib import PurePath

from flows.files.text import UnreadableFile
from qadra.core import charsets

TEXT, MARKDOWN, JSON_LINES, CSV, HTML, MAIL = "text", "markdown", "jsonl", "csv", "html", "mail"
PDF, WORD, SPREADSHEET, SLIDES, PICTURE = "pdf", "word", "spreadsheet", "slides", "picture"
PLAIN = (TEXT, MARKDOWN, JSON_LINES)
"""These need only decoding."""
OFFICE = (WORD, SPREADSHEET, SLIDES)

KINDS = {
    **dict.fromkeys(["", ".txt", ".text", ".rst", ".log", ".json"], TEXT),
    **dict.fromkeys([".md", ".markdown"], MARKDOWN),
    **dict.fromkeys([".jsonl", ".ndjson"], JSON_LINES),
    **dict.fromkeys([".csv", ".tsv"], CSV),
    **dict.fromkeys([".html", ".htm", ".xhtml"], HTML),
    ".eml": MAIL,
    ".pdf": PDF,
    **dict.fromkeys([".docx", ".docm", ".odt"], WORD),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], SPREADSHEET),
    **dict.fromkeys([".pptx", ".pptm", ".ppsx", ".odp"], SLIDES),
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif"], PICTURE),
}
_SUCCESSORS = {".doc": ".docx", ".rtf": ".docx", ".ppt": ".pptx", ".xlsb": ".xlsx", ".msg": ".eml", ".heic": ".jpg"}
_OFFICE_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EDITION = 2
"""Raise this when the parsers give better text, so that a file that is added again is read again."""


def kind_of(name: str) -> str:
    if kind := KINDS.get(suffix := PurePath(name).suffix.lower()):
        return kind
    if suffix in _SUCCESSORS:
        raise UnreadableFile(f"{name}: cannot read {suffix} files; save it as {_SUCCESSORS[suffix]}")
    formats = "text, Markdown, CSV, HTML, PDF, Word, Excel, PowerPoint, OpenDocument, .eml, PNG, JPEG or JSON Lines"
    raise UnreadableFile(f"{name}: cannot read {suffix} files; use {formats}")


def true_kind(kind: str, content: bytes) -> str:
    """Return the kind that a file's first bytes show, since names and servers mislabel files."""
    start = content[:1024]
    if content.startswith(_OFFICE_SIGNATURES):
        return kind if kind in OFFICE else WORD  # which has the same parser as the others
    if content.startswith(b"%PDF-") and b"%%EOF" in content[-1024:]:
        return PDF
    if kind != SPREADSHEET or (b"\0" in start and not charsets.marked(start)) or b"<?mso-" in start:
        return kind
    # Many an export to .xls is a web page, or text with tabs.
    if start.decode(charsets.marked(start) or "utf-8", "ignore").lstrip("\ufeff \t\r\n").startswith("<"):
        return HTML
    return CSV


def edition(kind: str) -> str:
    """Return what stands for a kind and its parser in a document's digest."""
    return kind if kind in PLAIN else f"{kind} {_EDITION}"
