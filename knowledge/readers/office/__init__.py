"""Reading Word, Excel, PowerPoint and OpenDocument files, with anydoc.

anydoc leaves out some of what a page shows, such as headers and superscripts. So a file is first rewritten, by the
module for its format, to say those things as ordinary text.
"""

from typing import TYPE_CHECKING

import anydoc

from flows.files.text import UnreadableFile
from knowledge.readers.extracted import HAS_COMMENTS, NEEDS_PASSWORD, Parsed
from knowledge.readers.office import excel, opendocument, powerpoint, word
from knowledge.readers.office.package import Package
from knowledge.readers.office.rendering import Renderer

if TYPE_CHECKING:
    from PIL.Image import Image

_REWRITERS = {"docx": word.rewrite, "xlsx": excel.rewrite, "pptx": powerpoint.rewrite}
_REWRITERS |= dict.fromkeys(["odt", "ods", "odp"], opendocument.rewrite)
_OLD_EXCEL = "an .xls file gives only its visible cells, without superscripts or links; save it as .xlsx"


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
        content, parsed.title = package.to_bytes(), package.title()
        parsed.warnings, parsed.pictures = package.warnings, package.pictures
        if package.has_comments():
            package.warn(HAS_COMMENTS)
    else:
        parsed.warnings.append(_OLD_EXCEL)
    try:
        document = anydoc.to_document(content, kind)
    except anydoc.EncryptedError:
        raise UnreadableFile(NEEDS_PASSWORD) from None
    except anydoc.ResourceLimitError as error:
        raise UnreadableFile(f"it is too large or too deeply nested ({error.limit}); split it") from None
    parsed.pages = Renderer(document, package, is_workbook=kind in ("xlsx", "ods")).pages()
    return parsed


def picture_of(content: bytes, number: int) -> "Image":
    from knowledge.readers import pictures

    return pictures.picture_of(list(Package(content).parts.values())[number], 1)
