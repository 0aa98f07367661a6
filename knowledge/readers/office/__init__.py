"""Reading Word, Excel, PowerPoint and OpenDocument files, with anydoc.

anydoc leaves out some of what a page shows, such as headers and superscripts. So a file is first rewritten, by the
module for its format, to say those things as ordinary text.
"""

import base64
import mimetypes

import anydoc

from flows.files.text import UnreadableFile
from knowledge.readers.extracted import NEEDS_PASSWORD, Parsed
from knowledge.readers.office import excel, opendocument, powerpoint, word
from knowledge.readers.office.package import Package
from knowledge.readers.office.rendering import Renderer

MIN_SCAN_BYTES = 20_000
MAX_CAPTION_CHARACTERS = 200
"""A document with no more text than this is read for its pictures, which are likely to be scans pasted in."""

_REWRITERS = {"docx": word.rewrite, "xlsx": excel.rewrite, "pptx": powerpoint.rewrite}
_REWRITERS |= dict.fromkeys(["odt", "ods", "odp"], opendocument.rewrite)
_OLD_EXCEL = "an .xls file loses its superscripts, text boxes, headers and the addresses of links; save it as .xlsx"


def parse(content: bytes, encoding: str) -> Parsed:
    parsed, package = Parsed(), Package(content) if content.startswith(b"PK") else None
    kind = anydoc.format_from_bytes(content)
    if not kind and "EncryptedPackage".encode("utf-16-le") in content:
        raise UnreadableFile(NEEDS_PASSWORD)
    if kind in ("doc", "ppt"):  # anydoc would give their deleted words too, and 106 for 10⁶
        raise UnreadableFile(f"it is in the older .{kind} format; save it as .{kind}x")
    if kind not in _REWRITERS:
        raise UnreadableFile("it is damaged, or is not a Word, Excel, PowerPoint or OpenDocument file")
    if package:
        _REWRITERS[kind](package)
        content, parsed.title, parsed.warnings = package.to_bytes(), package.title(), package.warnings
    else:
        parsed.warnings.append(_OLD_EXCEL)
    try:
        document = anydoc.to_document(content, kind)
    except anydoc.EncryptedError:
        raise UnreadableFile(NEEDS_PASSWORD) from None
    except anydoc.ResourceLimitError as error:
        raise UnreadableFile(f"it is too large or too deeply nested ({error.limit}); split it") from None
    renderer = Renderer(document, is_workbook=kind in ("xlsx", "ods"))
    parsed.pages = renderer.pages(before=package.before if package else [], after=package.after if package else [])
    if sum(len(text) for _, text in parsed.pages) <= MAX_CAPTION_CHARACTERS:
        scans = [
            each
            for each in document.assets
            if each.media_type.startswith("image/") and len(each.data) >= MIN_SCAN_BYTES
        ]
        for number, scan in enumerate(scans, 1):
            name = f"picture {number}{mimetypes.guess_extension(scan.media_type) or '.png'}"
            parsed.attachments.append((name, base64.b64encode(scan.data).decode()))
    return parsed
