"""Reading the text out of a file. Nothing here needs Django, so that a parser can run in a process of its own."""

from knowledge.readers.extracted import MAX_TITLE_CHARACTERS, ExtractedText
from knowledge.readers.jsonlines import MAX_SOURCE_CHARACTERS, records
from knowledge.readers.kinds import CSV, JSON_LINES, KINDS, TEXT, edition, kind_of
from knowledge.readers.reading import awaits_ocr, read

__all__ = [
    "CSV",
    "JSON_LINES",
    "KINDS",
    "MAX_SOURCE_CHARACTERS",
    "MAX_TITLE_CHARACTERS",
    "TEXT",
    "ExtractedText",
    "awaits_ocr",
    "edition",
    "kind_of",
    "read",
    "records",
]
