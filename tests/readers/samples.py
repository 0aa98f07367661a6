"""Making small files with the features that readers tend to lose, and reading them."""

import io
import random
import zipfile

from knowledge import readers

RATES = """\
| City | Director | Manager | Staff |
| --- | --- | --- | --- |
| Leeds | 500 | 400 | 400 |
| York | 480 | 480 | 350 |
| York | 470 | 390 | 340 |"""
"""In each format, York is one cell over two rows, and 480 is one cell under two headings."""
RATE_ROWS = [
    ["City", "Director", "Manager", "Staff"],
    ["Leeds", "500", "400", "400"],
    ["York", "480", "", "350"],
    ["", "470", "390", "340"],
]


def read(name, content, encoding=""):
    return readers.read(
        name, readers.kind_of(name), content.encode() if isinstance(content, str) else content, encoding
    )


def saved(document, **options):
    document.save(made := io.BytesIO(), **options)
    return made.getvalue()


def zipped(parts):
    with zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return made.getvalue()


def unzipped(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name: archive.read(name) for name in archive.namelist()}


def fill_rates(table):
    """Fill a table of python-docx or python-pptx."""
    table.cell(2, 1).merge(table.cell(2, 2))
    table.cell(2, 0).merge(table.cell(3, 0))
    for top, row in enumerate(RATE_ROWS):
        for left, text in enumerate(row):
            if text:
                table.cell(top, left).text = text


def opendocument(kind, body, parts=()):
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    names = {"office": "office", "text": "text", "style": "style", "table": "table", "draw": "drawing"}
    spaces = " ".join(f'xmlns:{prefix}="{urn}:{name}:1.0"' for prefix, name in names.items())
    spaces += ' xmlns:xlink="http://www.w3.org/1999/xlink"'
    content = f"""<office:document-content {spaces}><office:automatic-styles>
        <style:style style:name="Up" style:family="text"><style:text-properties style:text-position="super 58%"/>
        </style:style></office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}></office:body>
        </office:document-content>"""
    styles = f"""<office:document-styles {spaces}><office:master-styles><style:master-page style:name="Standard">
        <style:header><text:p>Acme Ltd</text:p></style:header><style:footer><text:p>Confidential</text:p></style:footer>
        </style:master-page><style:master-page style:name="Slide"><draw:custom-shape><text:p>On the master</text:p>
        </draw:custom-shape></style:master-page></office:master-styles></office:document-styles>"""
    own = {"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content, "styles.xml": styles}
    return zipped(own | dict(parts))


def written(x, y, text, size=12):
    """Return the drawing commands of a line of text in a PDF."""
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n"


def ruled(*lines):
    return "".join(f"{x1} {y1} m {x2} {y2} l S\n" for x1, y1, x2, y2 in lines)


def drawn_pdf(*pages, annotations=()):
    """Return a PDF of pages that are given as drawing commands. The annotations are on the first."""
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject

    def dictionary(source):
        return DictionaryObject.read_from_stream(io.BytesIO(f"<< {source} >>".encode()), None)

    writer, font = PdfWriter(), "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    for commands in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        page.update(dictionary(f"/Resources << {font} >>"))
        stream.set_data(commands.encode())
        page.replace_contents(stream)
    added = [writer.add_annotation(0, dictionary(f"/Type /Annot {each}")) for each in annotations]
    if fields := [each.indirect_reference for each in added if "/FT" in each]:
        writer.root_object.update(dictionary(f"/AcroForm << /Fields [] /DA (/F 12 Tf 0 g) /DR << {font} >> >>"))
        writer.root_object["/AcroForm"]["/Fields"].extend(fields)
    writer.write(made := io.BytesIO())
    return made.getvalue()


def scan(*rows):
    """Return a picture of rows of words."""
    from PIL import Image, ImageDraw, ImageFont

    picture = Image.new("RGB", (900, 740), "white")
    for top, row in enumerate(rows):
        for left, text in enumerate(row):
            ImageDraw.Draw(picture).text((40 + 300 * left, 40 + 60 * top), text, "black", ImageFont.load_default(32))
    return picture


def noise():
    """Return a picture that is large enough to be worth OCR."""
    from PIL import Image

    return Image.frombytes("L", (100, 100), random.Random(1).randbytes(10_000))


def joined(*pdfs):
    from pypdf import PdfWriter

    writer = PdfWriter()
    for each in pdfs:
        writer.append(io.BytesIO(each))
    writer.write(made := io.BytesIO())
    return made.getvalue()
