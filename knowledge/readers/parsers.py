"""What runs in a parser's own process. Each imports only the library that it needs, so that it starts quickly."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from flows.files.text import UnreadableFile
from knowledge.readers import kinds, ocr
from knowledge.readers.extracted import Parsed, require_size
from qadra.core.errors import Invalid

_PARSERS = {
    kinds.CSV: ("sheets", "CSV file"),
    kinds.HTML: ("html", "web page"),
    kinds.MAIL: ("mail", "mail"),
    kinds.PDF: ("pdf", "PDF file"),
    kinds.PICTURE: ("pictures", "picture"),
    kinds.WORD: ("office", "Word or OpenDocument file"),
    kinds.SPREADSHEET: ("office", "spreadsheet"),
    kinds.SLIDES: ("office", "presentation"),
}
"""For each kind, the module that has its `parse(content, encoding)`, and what a message calls such a file."""


def parse(kind: str, content: bytes, encoding: str) -> dict[str, Any]:
    sys.setrecursionlimit(10_000)  # a page with unclosed tags nests as deep as libxml2 lets it, 2,048 elements
    with _parser(kind) as module:
        parsed: Parsed = module.parse(content, encoding)
    require_size(parsed.pages)
    return vars(parsed)


def recognise(kind: str, content: bytes, pages: dict[int, str]) -> list[str]:
    """Return the text of each of these pages: what it has already, and what OCR finds besides."""
    with _parser(kind) as module:
        return [ocr.completed(text, module.picture_of(content, number)) for number, text in pages.items()]


@contextmanager
def _parser(kind: str) -> Iterator[Any]:
    module, noun = _PARSERS[kind]
    try:
        yield import_module(f"{__package__}.{module}")
    except Invalid as error:
        raise UnreadableFile(error.message) from None
    except ImportError as error:
        raise UnreadableFile(f"its reader is not installed properly ({str(error)[:200]})") from None
    except MemoryError:
        raise
    except Exception as error:  # a damaged file can raise anything inside a parser
        raise UnreadableFile(f"it is damaged, or is not a {noun} ({str(error)[:200]})") from None
