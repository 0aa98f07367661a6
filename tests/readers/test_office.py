import io
import sys
from datetime import date

import docx
import pptx
import xlsxwriter

from knowledge.readers import ocr, reading
from tests.readers.samples import RATE_ROWS, RATES, fill_rates, noise, opendocument, read, saved, scan, unzipped, zipped

WORD_BODY = """
<w:p><w:r><w:t xml:space="preserve">The fee is </w:t></w:r><w:del><w:r><w:delText>100</w:delText></w:r></w:del>
  <w:ins><w:r><w:t>250</w:t></w:r></w:ins><w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r></w:p>
<w:sdt><w:sdtPr/><w:sdtContent><w:p><w:r><w:t>Form A</w:t><w:noBreakHyphen/><w:t xml:space="preserve">7: 5 </w:t>
  <w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t></w:r></w:p></w:sdtContent></w:sdt>
<w:p><w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>
  </w:ffData></w:fldChar></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r><w:r><w:t>Agreed</w:t></w:r></w:p>
<w:p><w:r><w:pict><v:shape><v:textbox><w:txbxContent><w:p><w:r><w:t>In a box</w:t></w:r></w:p></w:txbxContent>
  </v:textbox></v:shape></w:pict></w:r></w:p>
<w:p><w:hyperlink r:id="terms"><w:r><w:t>Terms</w:t></w:r></w:hyperlink><w:r><w:footnoteReference w:id="2"/></w:r></w:p>
<w:p><w:r><w:t xml:space="preserve">Due: </w:t></w:r><m:oMath><m:sSup><m:e><m:r><m:t>r</m:t></m:r></m:e>
  <m:sup><m:r><m:t>2</m:t></m:r></m:sup></m:sSup></m:oMath></w:p>"""
FOOTNOTES = """<w:footnotes xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:footnote w:id="2"><w:p><w:r><w:t>As of May</w:t></w:r></w:p></w:footnote></w:footnotes>"""
RELATED = """<Relationship Id="terms" Type="{0}/hyperlink" Target="https://example.com/terms" TargetMode="External"/>
<Relationship Id="notes" Type="{0}/footnotes" Target="footnotes.xml"/>
<Relationship Id="lost" Type="{0}/image" Target="../NULL"/></Relationships>""".format(
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
)


def test_a_word_file_gives_all_that_its_page_shows():
    document = docx.Document()
    document.core_properties.title = "Lease"
    document.sections[0].header.paragraphs[0].text = "Acme Ltd"
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    document.add_paragraph("The limit is 10").add_run("6").font.superscript = True
    for clause in ("Pay monthly.", "Either side may cancel."):
        document.add_paragraph(clause, "List Number")
    document.styles.add_style("Guidance", 1).font.hidden = True
    document.add_comment(document.add_paragraph("Fill this in", "Guidance").runs, "Ask Ann")
    fill_rates(document.add_table(4, 4))
    parts, rels = unzipped(saved(document)), "word/_rels/document.xml.rels"
    parts["word/document.xml"] = parts["word/document.xml"].replace(b"<w:body>", b"<w:body>" + WORD_BODY.encode())
    parts |= {rels: parts[rels].replace(b"</Relationships>", RELATED.encode()), "word/footnotes.xml": FOOTNOTES}
    found = read("lease.docx", zipped(parts))
    assert (found.title, found.warnings) == ("Lease", ["its comments are left out"])
    assert found.text.split("\n\n") == [
        "Acme Ltd",
        "The fee is 250",
        "Form A-7: 5 μg",
        "☑ Agreed",
        "In a box",
        "[Terms](https://example.com/terms)[^1]",
        "[^1]: As of May",
        "Due: $r^{2}$",
        "The limit is 10⁶",
        "1. Pay monthly.\n2. Either side may cancel.",
        RATES,
        "Confidential",
    ]


def test_each_slide_is_a_page_with_its_notes():
    deck = pptx.Presentation()
    first, _, third = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(3))
    first.shapes.title.text = "Up to 10"
    power = first.shapes.title.text_frame.paragraphs[0].add_run()
    power.text = "6"
    power.font._element.set("baseline", "30000")
    first.notes_slide.notes_text_frame.text = "Speak slowly"
    fill_rates(third.shapes.add_table(4, 4, 0, 0, 900, 900).table)
    slogan, button = (first.shapes.add_textbox(0, 0, 9, 9) for _ in range(2))
    slogan.text, button.text, button.click_action.hyperlink.address = "On the master", "Buy", "https://example.com/a"
    deck.slide_master.shapes._spTree.append(slogan._element)
    shown = "## Up to 10⁶\n\n[Buy](https://example.com/a)\n\nOn the master\n\nSpeak slowly"
    assert read("deck.pptx", saved(deck)).pages == [(1, shown), (3, RATES)]


def test_the_words_of_a_picture_stand_in_its_place_or_a_warning_says_that_they_do_not(monkeypatch):
    document = docx.Document()
    document.add_paragraph(prose := "The quote is below. " * 11 + "See it.")
    for picture, kind in ((scan(["Hinges 1840.00"]), "BMP"), (noise(), "PNG")):
        document.add_picture(io.BytesIO(saved(picture, format=kind)))
    document.add_paragraph("Regards")
    monkeypatch.setattr(reading, "MAX_ILLUSTRATIONS", 1)
    found = read("quote.docx", content := saved(document))
    assert found.text == f"{prose}\n\nHinges 1840.00\n\nRegards"
    assert found.warnings == ["OCR read only the first 1 of its 2 pictures"]

    monkeypatch.setattr(ocr.LANE, "seconds", 0)
    assert not reading.awaits_ocr(found)
    found = read("quote.docx", content)
    assert ("OCR stopped after 0 of 1 pictures" in found.warnings[0], reading.awaits_ocr(found)) == (True, True)
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    found = read("quote.docx", content)
    assert (found.text, found.warnings) == (
        f"{prose}\n\nRegards",
        [f"any words in its pictures need {ocr.HOW_TO_INSTALL}"],
    )


def test_a_workbook_gives_each_table_of_each_sheet_as_it_is_shown():
    with xlsxwriter.Workbook(made := io.BytesIO()) as book:
        rates, orders, secret = map(book.add_worksheet, ["Rates", "Orders", "Secret"])
        rates.merge_range("B1:E1", "Day rates")
        rates.merge_range("C5:D5", "")
        rates.merge_range("B5:B6", "")
        for number, row in enumerate(RATE_ROWS, 2):
            rates.write_row(number, 1, row)
        rates.write_row("B8", ["Grade", "Bonus"])
        rates.write_row("B9", ["Senior", 70])
        rates.insert_textbox("H1", "Under review")
        chart = book.add_chart({"type": "pie"})
        chart.add_series({"values": "=Rates!C9:C9"})
        chart.set_title({"name": "Share of bonuses"})
        rates.insert_chart("H20", chart)
        rates.set_footer("&LConfidential&RPage &P")
        orders.merge_range("A1:A2", "Code")
        orders.merge_range("B1:C1", "Terms")
        orders.write_row("B2", ["Rebate", "Due", "Site", "Limit"])
        for column, (value, shown) in enumerate([(123, "00000"), (0.15, "0%"), (date(2026, 2, 1), "dd/mm/yyyy")]):
            orders.write(2, column, value, book.add_format({"num_format": shown}))
        orders.write_url("D3", "https://example.com/a", string="Shop")
        orders.write_rich_string("E3", "10", book.add_format({"font_script": 1}), "6")
        secret.write("A1", "Salaries")
        secret.hide()
    found = read("rates.xlsx", made.getvalue())
    assert found.text.split("\n\n") == [
        "## Rates",
        "Day rates",
        RATES,
        "| Grade | Bonus |\n| --- | --- |\n| Senior | 70 |",
        "## Orders",
        "| Code | Terms Rebate | Terms Due | Site | Limit |\n| --- | --- | --- | --- | --- |\n"
        "| 00123 | 15% | 2026-02-01 | [Shop](https://example.com/a) | 10⁶ |",
        "Under review",
        "Share of bonuses",
        "Confidential",
    ]
    assert found.warnings == ['what is hidden or filtered out in the sheet "Secret" is left out']


def test_opendocument_texts_sheets_and_slides_are_read_alike():
    spans = {"York": 'table:number-rows-spanned="2"', "480": 'table:number-columns-spanned="2"'}

    def cell(text):
        filled = f"<table:table-cell {spans.get(text, '')}><text:p>{text}</text:p></table:table-cell>"
        return filled if text else "<table:covered-table-cell/>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in RATE_ROWS)
    table = f"<table:table>{rows}</table:table>"
    words = '<text:p>10<text:span text:style-name="Up">6</text:span> <text:a xlink:href="https://example.com/a">cells</text:a></text:p>'
    shown = "10⁶ [cells](https://example.com/a)"
    slides = f"<draw:page/><draw:page><draw:frame><draw:text-box>{words}</draw:text-box></draw:frame></draw:page>"
    assert read("a.odt", opendocument("text", words + table)).text == f"Acme Ltd\n\n{shown}\n\n{RATES}\n\nConfidential"
    assert read("a.ods", opendocument("spreadsheet", table)).text == f"Acme Ltd\n\n{RATES}\n\nConfidential"
    assert read("a.odp", opendocument("presentation", slides)).pages == [(2, shown)]


def test_opendocument_gives_charts_and_masters_and_warns_of_comments_and_hidden_columns():
    def row(*texts):
        cells = "".join(f"<table:table-cell><text:p>{text}</text:p></table:table-cell>" for text in texts)
        return f"<table:table-row>{cells}</table:table-row>"

    values = f"<table:table>{row('Region', 'Sum')}{row('East', 19)}</table:table>"
    shown = "| Region | Sum |\n| --- | --- |\n| East | 19 |"
    drawn = f"<office:chart><office:title><text:p>Sales</text:p></office:title>{values}</office:chart>"
    parts = {"Chart/content.xml": unzipped(opendocument("chart", drawn))["content.xml"]}
    chart = '<draw:frame><draw:object xlink:href="./Chart"/></draw:frame>'
    slide = f'<draw:page draw:master-page-name="Slide">{chart}</draw:page>'
    assert read("a.odp", opendocument("presentation", slide, parts)).text == f"Sales\n\n{shown}\n\nOn the master"

    comment = "<office:annotation><text:p>Ask Ann</text:p></office:annotation>"
    found = read("a.odt", opendocument("text", f"<text:p>Pay {comment}monthly.</text:p>"))
    assert (found.text.split("\n\n")[1], found.warnings) == ("Pay monthly.", ["its comments are left out"])

    columns = (
        f'<table:shapes>{chart}</table:shapes><table:table-column/><table:table-column table:visibility="collapse"/>'
    )
    sheet = f"<table:table>{columns}{row('Region', 'Cost', 'Sum')}{row('East', 7, 19)}</table:table>"
    found = read("a.ods", opendocument("spreadsheet", sheet, parts))
    assert found.text == f"Acme Ltd\n\n{shown}\n\nSales\n\nConfidential"
    assert found.warnings == ["what is hidden or filtered out in its sheets is left out"]


def test_an_export_that_only_calls_itself_xls_is_read_by_its_content():
    assert read("export.xls", "<table><tr><td>Bolt<td>4").text.startswith("| Bolt | 4 |")
    assert read("export.xls", "part\tprice\nBolt\t4\n".encode("utf-16")).text.endswith("| Bolt | 4 |")
