"""Reading a file from start to end: its parser, then OCR for its scanned pages, then the files inside it."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from flows.files import isolation
from flows.files.text import UnreadableFile, decode
from knowledge.readers import kinds, ocr, parsers
from knowledge.readers.extracted import PICTURE_MARK, ExtractedText, Parsed, cleaned, require_size
from qadra.core.errors import first_few

MAX_SCANNED_PAGES = 100
MAX_ILLUSTRATIONS = 12
MAX_CAPTION_CHARACTERS = 200
"""The pictures of a file with no more text than this are likely to be scans pasted in, and not illustrations."""
MAX_ATTACHMENTS = 30
SCANS_PER_PROCESS = 4
"""Loading the models takes a second or two. After this many pages another file has its turn, and a worker can stop."""

_OCR_STOPPED = "OCR stopped"
_PICTURE = re.compile(rf"\n?\n?{PICTURE_MARK}(\d+)")


def read(
    name: str, kind: str, content: bytes, encoding: str = "", checkpoint: Callable[[], None] = lambda: None
) -> ExtractedText:
    """Extract the title and text of a file. The message of any `UnreadableFile` starts with the file's name.

    OCR can take minutes. `checkpoint` is called between its stages, and may raise to end the reading.
    """
    try:
        return _Reading(checkpoint).read(kind, content, encoding)
    except UnreadableFile as error:
        raise UnreadableFile(f"{name}: {error.message}") from None


def awaits_ocr(extracted: ExtractedText) -> bool:
    """Return whether some of a file was left out only because OCR is not installed, or did not finish."""
    return any(ocr.HOW_TO_INSTALL in warning or _OCR_STOPPED in warning for warning in extracted.warnings)


@dataclass
class _Reading:
    """The reading of one file. Its limits count the files inside it too."""

    checkpoint: Callable[[], None]
    scans_left: int = MAX_SCANNED_PAGES
    attachments_left: int = MAX_ATTACHMENTS

    def read(self, kind: str, content: bytes, encoding: str = "") -> ExtractedText:
        kind = kinds.true_kind(kind, content)
        if kind in kinds.PLAIN:
            text = decode(content, encoding)
            return cleaned(_opening_heading(text) if kind == kinds.MARKDOWN else "", [(None, text)])
        if kind == kinds.PICTURE and not ocr.is_installed():
            raise UnreadableFile(f"a picture needs {ocr.HOW_TO_INSTALL}")
        parsed = Parsed(**isolation.submit(partial(parsers.parse, kind, content, encoding)).result())
        if parsed.scans:
            self._recognise(kind, content, parsed)
        if parsed.pictures:
            self._read_pictures(kind, content, parsed)
        for name, attached, its_encoding in parsed.attachments:
            self._attach(name, base64.b64decode(attached), its_encoding, parsed)
        return cleaned(parsed.title, parsed.pages, parsed.warnings)

    def _recognise(self, kind: str, content: bytes, parsed: Parsed) -> None:
        """Add the text of the scanned pages, or a warning that names those that were not read."""
        if not ocr.is_installed():
            parsed.warnings.append(f"what is scanned on {_pages(parsed.scans)} needs {ocr.HOW_TO_INSTALL}")
            return
        texts = {number or 1: text for number, text in parsed.pages}
        limit = f"OCR reads at most {MAX_SCANNED_PAGES} pages of a file; split it"
        if len(parsed.scans) > self.scans_left and not any(texts.values()):
            raise UnreadableFile(f"it has {len(parsed.scans):,} scanned pages, and {limit}")
        scans = sorted(parsed.scans, key=lambda number: bool(texts[number]))
        scans, skipped = scans[: self.scans_left], scans[self.scans_left :]
        found = self._ocr(kind, content, {number: texts[number] for number in scans}, parsed.warnings)
        texts |= found
        parsed.pages = [(number, texts[number or 1]) for number, _ in parsed.pages]
        if skipped:
            parsed.warnings.append(f"what is scanned on {_pages(sorted(skipped))} was not read, as {limit}")
        if blank := [number for number in found if not found[number]]:
            parsed.warnings.append(f"OCR found no words on {_pages(blank)}")

    def _read_pictures(self, kind: str, content: bytes, parsed: Parsed) -> None:
        """Put each picture's words in its place, or warn that they may be missing."""
        is_illustrated = sum(len(_PICTURE.sub("", text)) for _, text in parsed.pages) > MAX_CAPTION_CHARACTERS
        limit = min(self.scans_left, MAX_ILLUSTRATIONS) if is_illustrated else self.scans_left
        found = {}
        if ocr.is_installed():
            found = self._ocr(kind, content, dict.fromkeys(parsed.pictures[:limit], ""), parsed.warnings)
            if parsed.pictures[limit:]:
                parsed.warnings.append(f"OCR read only the first {limit} of its {len(parsed.pictures):,} pictures")
        else:
            parsed.warnings.append(f"any words in its pictures need {ocr.HOW_TO_INSTALL}")
        # In a photo, OCR takes the odd shape for a letter.
        words = {str(number): f"\n\n{text}" for number, text in found.items() if re.search(r"\w\w", text)}
        parsed.pages = [(page, _PICTURE.sub(lambda mark: words.get(mark[1], ""), text)) for page, text in parsed.pages]

    def _ocr(self, kind: str, content: bytes, known: dict[int, str], warnings: list[str]) -> dict[int, str]:
        """Return the text of these pages or pictures. If OCR fails, the text that the file has is still kept."""
        self.scans_left -= len(known)
        found: dict[int, str] = {}
        for start in range(0, len(known), SCANS_PER_PROCESS):
            self.checkpoint()
            batch = dict(list(known.items())[start : start + SCANS_PER_PROCESS])
            try:
                texts = isolation.submit(partial(parsers.recognise, kind, content, batch), ocr.LANE).result()
            except UnreadableFile as error:
                warnings.append(f"{_OCR_STOPPED} after {start} of {len(known)} pictures: {error.message}")
                break
            found.update(zip(batch, texts, strict=True))
        return found

    def _attach(self, name: str, content: bytes, encoding: str, parsed: Parsed) -> None:
        self.checkpoint()
        try:
            kind = kinds.kind_of(name)
        except UnreadableFile as error:
            parsed.warnings.append(error.message.partition("; use ")[0])
            return
        self.attachments_left -= 1
        try:
            if self.attachments_left < 0:
                raise UnreadableFile(f"only {MAX_ATTACHMENTS} files inside another are read")
            attached = self.read(kind, content, encoding)
        except UnreadableFile as error:
            parsed.warnings.append(f"{name}: {error.message}")
        else:
            parsed.pages.append((None, f"## {name}\n\n{attached.text}"))
            parsed.warnings += [f"{name}: {warning}" for warning in attached.warnings]
        require_size(parsed.pages)


def _opening_heading(markdown: str) -> str:
    heading = re.match(r"(?:---\n.{0,4000}?\n---\n)?\s*# +([^\n]+)", markdown, re.DOTALL)
    return heading[1] if heading else ""


def _pages(numbers: list[int]) -> str:
    return f"page{'s' * (len(numbers) > 1)} {first_few(list(map(str, numbers)), 20)}"
