"""Reading a PDF. liteparse finds its paragraphs and tables, and PDFium gives the details that liteparse leaves out."""

import re
from typing import TYPE_CHECKING

import liteparse
import pypdfium2 as pdfium
from liteparse.types import LayoutBlock, ParsedPage

from flows.files.text import UnreadableFile
from knowledge.readers import markdown, ocr
from knowledge.readers.extracted import HAS_COMMENTS, NEEDS_PASSWORD, PICTURE_MARK, Parsed
from knowledge.readers.pdf import tables
from knowledge.readers.pdf.marks import Box, Marks, is_garbled

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PAGES = 5000
PAGES_PER_BATCH = 100
MAX_STAMP_CHARACTERS = 200
"""A scanned page may have this much real text, such as a stamp or a page number."""
MIN_SCAN_COVERAGE = 0.25
MIN_PICTURE_COVERAGE = 0.05
"""Pictures that cover less of a page are taken for logos, and are not worth OCR."""
MIN_OUTLINE_AREA = 400
"""In square points. Letters that are drawn as shapes cover at least this much."""

_HYPHENATORS = re.compile(r"TeX|dvi|InDesign|Quark|Typst")
"""These programs divide words between lines. With the others, a hyphen at the end of a line was typed."""
_EMPHASIS = re.compile(r"\\([\\*_`\[\]#|<>~+.-])|\*+")


def parse(content: bytes, encoding: str) -> Parsed:
    if (start := content.find(b"%PDF-")) < 0:
        raise UnreadableFile("it is damaged, or is not a PDF file")  # liteparse would look for LibreOffice
    document = _open(content := content[start:])
    if len(document) > MAX_PAGES:
        raise UnreadableFile(f"it has more than {MAX_PAGES:,} pages; split it")
    parser = liteparse.LiteParse(
        ocr_enabled=False,
        quiet=True,
        max_pages=MAX_PAGES,
        output_format="markdown",
        keep_headers_footers=True,
        preserve_very_small_text=True,
        extract_links=False,
        extract_blocks=True,
        extract_annotations=True,
        extract_form_fields=True,
        extract_vector_graphics=True,
        emit_word_boxes=True,
        include_complexity=True,
    )
    parsed, headers = Parsed(title=document.get_metadata_value("Title")), tables.RunningHeader()
    is_hyphenated = any(_HYPHENATORS.search(document.get_metadata_value(key)) for key in ("Creator", "Producer"))
    for batch in parser.parse_batches(content, PAGES_PER_BATCH):
        for page in batch.result.pages:
            marks = Marks(page, document[page.page_num - 1], is_hyphenated=is_hyphenated)
            text = _text(page, marks, headers)
            if _is_scanned(page) or marks.is_garbled():
                parsed.scans.append(page.page_num)
            elif _is_illustrated(page):
                parsed.pictures.append(page.page_num)
                text += f"\n\n{PICTURE_MARK}{page.page_num}"
            parsed.pages.append((page.page_num, text))
            notes = (note for note in page.annotations or [] if note.subtype in ("text", "highlight"))
            if HAS_COMMENTS not in parsed.warnings and any(note.contents for note in notes):
                parsed.warnings.append(HAS_COMMENTS)
    if document.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL:
        parsed.warnings.append("it is an XFA form, whose fields only Adobe's programs show; print it to a PDF there")
    return parsed


def picture_of(content: bytes, number: int) -> "Image":
    """Return a page without the words that its text gives exactly."""
    document = _open(content)
    keeps_words = is_garbled(document[number - 1])
    document.init_forms()
    page = document[number - 1]
    for words in [] if keeps_words else page.get_objects([pdfium.raw.FPDF_PAGEOBJ_TEXT]):
        pdfium.raw.FPDFPageObj_SetIsActive(words, False)
    return page.render(scale=ocr.SIDE_PIXELS / max(page.get_size())).to_pil().convert("RGB")


def _open(content: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UnreadableFile(NEEDS_PASSWORD) from None
        raise


def _is_scanned(page: ParsedPage) -> bool:
    if not (found := page.complexity):
        return False
    if found.full_page_image or found.image_coverage >= MIN_SCAN_COVERAGE:
        return found.text_length <= MAX_STAMP_CHARACTERS
    shapes = page.vector_graphics.shapes if page.vector_graphics else []
    has_outlines = sum(shape.bbox[2] * shape.bbox[3] for shape in shapes if shape.has_curve) >= MIN_OUTLINE_AREA
    return not found.text_length and (found.has_substantial_images or has_outlines)


def _is_illustrated(page: ParsedPage) -> bool:
    """Return whether a page has pictures beside its text. One behind it is a background, or a scan that was read."""
    found = page.complexity
    return bool(found and not found.full_page_image and found.image_coverage >= MIN_PICTURE_COVERAGE)


def _text(page: ParsedPage, marks: Marks, headers: tables.RunningHeader) -> str:
    parts: list[str] = []
    ruled = tables.Ruled(page, marks)
    unruled, previous = tables.Unruled(page, marks, _plain), None
    for block in page.blocks or []:
        paragraph, previous = previous, None
        if (pieces := ruled.instead_of(block)) is not None:
            for area, piece in pieces:
                parts.append(piece if isinstance(piece, str) else markdown.table(headers.complete(piece, page, area)))
        elif block.kind == "table":
            grid = unruled.cells(block)
            if paragraph and (header := unruled.header_in(paragraph, block, grid)):
                parts.pop()
                grid.insert(0, header)
            parts.append(markdown.table(headers.complete(grid, page, Box.of(block.bbox))))
        else:
            parts.append(_block(block, marks))
            previous = block
    taken = ruled.areas + [Box.of(block.bbox) for block in page.blocks or [] if block.kind != "figure"]
    return markdown.blocks(
        [*parts, marks.outside(taken, Box(0, 0, page.width, page.height), " ".join(parts)), *marks.unplaced()]
    )


def _block(block: LayoutBlock, marks: Marks) -> str:
    text = "\n".join(block.lines or []) or _plain(block.text or "")
    if block.kind == "list_item":
        text = f"{block.marker if block.ordered else '-'} {text}"
    text = marks.apply(text, Box.of(block.bbox))
    return markdown.heading(text, block.level or 1) if block.kind == "heading" else text


def _plain(text: str) -> str:
    """Undo liteparse's bold, italics and escapes."""
    return _EMPHASIS.sub(lambda found: found[1] or "", text)
