import io
import sys

import pytest
from pypdf import PdfWriter

from flows.files.text import UnreadableFile
from knowledge.readers import pdf
from tests.knowledge.library import add_file, search
from tests.readers.samples import RATE_ROWS, RATES, drawn_pdf, joined, read, ruled, saved, scan, written

INVOICE = [["Item", "Count", "Price"], ["Bolts", "40", "12.50"], ["Hinges", "6", "1840.00"]]
INVOICE_TEXT = "| Item | Count | Price |\n| --- | --- | --- |\n| Bolts | 40 | 12.50 |\n| Hinges | 6 | 1840.00 |"


def cells(rows, top):
    places = ((left, down, text) for down, row in enumerate(rows) for left, text in enumerate(row) if text)
    return "".join(written(55 + 100 * left, top - 15 - 20 * down, text) for left, down, text in places)


def test_a_pdf_gives_its_superscripts_links_form_values_and_merged_cells():
    across = [(150 if y == 440 else 50, y, 450, y) for y in range(420, 501, 20)]
    down = [(x, 420, x, 500) for x in (50, 150, 350, 450)] + [(250, 420, 250, 440), (250, 460, 250, 500)]
    page = (
        written(50, 780, "Acme Ltd")
        + "BT /F 12 Tf 50 720 Td (The limit is 10) Tj /F 8 Tf 4 Ts (6) Tj /F 12 Tf 0 Ts ( cells, or 2 * 3.) Tj ET\n"
        + written(50, 670, "Terms apply")
        + written(50, 620, "Amount claimed:")
        + written(70, 570, "Agreed")
        + ruled(*across, *down)
        + cells(RATE_ROWS, 500)
        + written(50, 20, "Confidential")
    )
    annotations = [
        "/Subtype /Link /Rect [49 666 85 682] /A << /S /URI /URI (https://example.com/terms) >>",
        "/Subtype /Widget /FT /Tx /T (amount) /V (1840.00) /Rect [150 615 250 633]",
        "/Subtype /Widget /FT /Btn /T (agreed) /V /Yes /AS /Yes /Rect [50 568 62 580]",
        "/Subtype /FreeText /Contents (Paid in May) /Rect [50 300 200 320]",
    ]
    assert read("claim.pdf", drawn_pdf(page, annotations=annotations)).text.split("\n\n") == [
        "Acme Ltd",
        "The limit is 10⁶ cells, or 2 * 3.",
        "[Terms](https://example.com/terms) apply",
        "Amount claimed: 1840.00",
        "☑ Agreed",
        RATES,
        "Confidential",
        "Paid in May",
    ]


def test_a_table_that_runs_on_to_the_next_page_has_its_header_there():
    rows = [["Part", "Price", "Stock"], *([f"P{n}", str(n), str(500 - n)] for n in range(45))]
    (_, first), (number, second) = read("parts.pdf", drawn_pdf(cells(rows[:36], 780), cells(rows[36:], 780))).pages
    assert first.startswith("| Part | Price | Stock |\n| --- | --- | --- |\n| P0 | 0 | 500 |")
    assert (number, second.split("\n")[:3:2]) == (2, ["| Part | Price | Stock |", "| P35 | 35 | 465 |"])


def test_a_printed_sheet_has_each_number_in_its_row_and_under_its_heading():
    rows = [
        ["East", "19", "22.30", "423.70"],
        ["West", "210", "8.60", "1806"],
        ["North", "7", "", "0"],
        ["South", "1500", "3.10", "4650"],
        ["Total", "1736", "", "6879.70"],
    ]
    header = ["Region", "Units sold", "Price", "Sum"]
    page = "".join(written(50 + 90 * left, 700, text, 10) for left, text in enumerate(header))
    for down, (name, *numbers) in enumerate(rows, 1):
        page += written(50, 700 - 15 * down, name, 10)
        for left, number in enumerate(numbers, 2):
            page += written(40 + 90 * left - 5.56 * (len(number) - number.count(".") / 2), 700 - 15 * down, number, 10)
    lines = [header, ["---"] * 4, *rows]
    assert read("sales.pdf", drawn_pdf(page)).text == "\n".join(f"| {' | '.join(line)} |" for line in lines)


def test_a_pdf_keeps_its_typed_hyphens_and_says_what_is_struck_out():
    page = written(50, 700, "The deposit that you pay today is non-") + written(50, 686, "refundable in any case.")
    page += written(50, 600, "500 or 400") + ruled((50, 603.5, 70, 603.5), (88, 598, 108, 598))
    found = read("a.pdf", drawn_pdf(page, annotations=["/Subtype /Text /Contents (Ask Ann) /Rect [9 9 20 20]"]))
    assert found.text == "The deposit that you pay today is non-refundable in any case.\n\n~~500~~ or 400"
    assert found.warnings == ["its comments are left out"]


def test_ocr_is_given_the_picture_on_a_page_of_text_and_not_the_text():
    picture = "q 300 0 0 200 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q\n"
    content = drawn_pdf(written(50, 700, "The quote is below.") + picture)
    assert pdf.parse(content, "").pictures == [1]
    assert pdf.picture_of(content, 1).convert("L").getextrema() == (128, 255)


def test_a_lone_number_at_the_foot_of_a_page_is_kept():
    assert read("a.pdf", drawn_pdf(written(50, 700, "The total is below.") + written(300, 30, "48"))).text.endswith(
        "48"
    )


def test_a_pdf_with_a_password_says_so():
    writer = PdfWriter(clone_from=io.BytesIO(drawn_pdf(written(50, 700, "Secret"))))
    writer.encrypt("key")
    writer.write(made := io.BytesIO())
    with pytest.raises(UnreadableFile, match=r"a\.pdf: it needs a password"):
        read("a.pdf", made.getvalue())


def test_a_scanned_page_is_named_without_ocr_and_read_when_it_is_added_again_with_it(operator, settings, monkeypatch):
    settings.QADRA_EMBEDDING_MODEL = "off"
    scanned = saved(scan(*INVOICE).crop((0, 0, 900, 330)), format="PDF")
    mixed = joined(drawn_pdf(written(50, 700, "Our invoice follows.")), scanned)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "rapidocr", None)
        document = add_file(operator, "mixed.pdf", mixed)
        assert document["status"] == "ready"
        assert "what is scanned on page 2 needs OCR" in document["warning"]
        for name, content in (("scan.pdf", scanned), ("photo.png", saved(scan(), format="PNG"))):
            assert "qadra[ocr]" in add_file(operator, name, content)["error"]
    assert not add_file(operator, "mixed.pdf", mixed)["warning"]
    hit = search(operator, "hinges")["results"][0]
    assert (hit["page"], hit["text"]) == (2, INVOICE_TEXT)


def test_a_photo_that_is_askew_and_on_its_side_is_read():
    photo = scan(*INVOICE).rotate(-87, expand=True, fillcolor="white")
    assert read("photo.jpg", saved(photo, format="JPEG")).pages == [(None, INVOICE_TEXT)]


def test_too_many_scanned_pages_are_refused_before_any_is_read():
    page = scan().resize((9, 3))
    with pytest.raises(UnreadableFile, match="it has 101 scanned pages, and OCR reads at most 100"):
        read("fax.tiff", saved(page, format="TIFF", save_all=True, append_images=[page] * 100))
