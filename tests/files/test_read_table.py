import io
import zipfile
from datetime import date, datetime

import pytest
import xlsxwriter

from flows.files import tables
from flows.files.text import UnreadableFile
from tests.graphs import graph, node
from tests.knowledge.uploads import upload

CLEAN = 'code,vendor,amount,due\n00123,"Smith, Jones",1840.5,2030-03-14\n456,Müller,-12,2030-04-02\n'
ROWS = [
    {"code": "00123", "vendor": "Smith, Jones", "amount": 1840.5, "due": "2030-03-14"},
    {"code": "456", "vendor": "Müller", "amount": -12, "due": "2030-04-02"},
]
GERMAN = "code;vendor;amount;due\r\n00123;Smith, Jones;1.840,50;14.03.2030\r\n456;Müller;12-;02.04.2030\r\n"
DEFAULTS = {"sheet": None, "encoding": "", "header_row": None, "types": {}, "decimal": None, "date_order": None}


def read(content, name="a.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return tables.read(name, content, tables.TableOptions(**DEFAULTS | options, max_bytes=100_000))


def workbook(*, merge=None, **sheets):
    with xlsxwriter.Workbook(made := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if merge:
                sheet.merge_range(merge, "")
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, row)
    return made.getvalue()


def run(api, name, content, **options):
    start = node("Start", inputs=[{"name": "file", "type": "file"}])
    flow = graph("start>table>end", start=start, table=node("ReadTable", file="file", **options))
    return api.run(flow, {"file": upload(api, name, content)})


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        GERMAN,
        f"\ufeffsep=;\n{GERMAN};;;\n",
        f"Invoices\nExported,2030-05-01\n\n{CLEAN}".replace("\n456", "\n\n456"),
        f"Acme,Invoices,March,Confidential\n\n{CLEAN}",
        f"Exported,2030-05-01,by,Ann\n{CLEAN}",
        f"Invoices,Invoices,Invoices,Invoices\n{CLEAN}",
        f"{CLEAN}Total,,1828.5,\n",
        f"{CLEAN},,1828.5,\n",
        CLEAN.replace("\n456", "\n,Smith total,€1840.5,\n456") + "Subtotal,,-12,\nTotal due,,1828.5,\n",
        CLEAN.replace("\n456", "\ncode,vendor,amount,due\n456"),
        CLEAN.replace("00123", '="00123"').replace("2030-03-14", "03.14.2030").replace("2030-04-02", "04.02.2030"),
        CLEAN.replace("1840.5", '"1,840.50"').replace("-12", "(12)"),
        CLEAN.replace("2030-03-14", "3/14/30").replace("2030-04-02", "4/2/30"),
        CLEAN.replace("2030-03-14", "14/03/2030").replace("2030-04-02", "02/04/2030"),
        CLEAN.replace("2030-03-14", "14 Mar 2030").replace("2030-04-02", '"April 2, 2030"'),
        CLEAN.replace(",", "\t").replace("Smith\t", "Smith,"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_rows(saved):
    assert read(saved)["rows"] == ROWS


@pytest.mark.parametrize(
    ("saved", "cause", "option", "value"),
    [
        ("id,due\nA,01/02/2030", "could be 2030-02-01 or 2030-01-02", {"date_order": "month_first"}, "2030-01-02"),
        ("id;sum\nA;1.234", 'row 2 has "1.234" under "sum", which could be 1.234 or 1234', {"decimal": "comma"}, 1234),
        ("id\tsum\nA\t1.234", "could be 1.234 or 1234", {"decimal": "comma"}, 1234),
        ("sum\n1,234\n2,500", "could be 1234 or 1.234", {"decimal": "comma"}, 1.234),
        ("Customers\n\nemail\nann\nbob", "rows 1 and 3 both look like headings", {"header_row": 3}, "ann"),
        ("Account,Main\nMonth,May\n\nid,sum\nA,1", "rows 1 and 4 both look like", {"header_row": 4}, 1),
        ("Acme,,,Page one\na,b,c,d\ne,f,g,h\ni,j,k,l", "rows 1 and 2 both look like", {"header_row": 2}, "h"),
        ('id,sum\nA,"1,234"', 'set "decimal"', {"decimal": "point"}, 1234),
        ('id,sum\nA,"1,5"\nB,2.5', "written in another way", {"types": {"sum": "text"}}, "1,5"),
        ("A,1\nB,open\nC,2\nD,3", "does not look like the name of a column", {"header_row": 1}, "open"),
        ("A,1\nB,2", "does not look like the name of a column", {"header_row": 1}, 2),
        (",Q1,\nid,net,tax\nA,1,2", "rows 1 and 2 both look like headings", {"header_row": 2}, 2),
        ("id,name\nA,Zoë".encode("cp1252"), "it is not UTF-8 text", {"encoding": "cp1252"}, "Zoë"),
    ],
)
def test_what_could_mean_two_things_is_refused_until_an_option_says_which(saved, cause, option, value):
    with pytest.raises(UnreadableFile, match=cause):
        read(saved)
    assert list(read(saved, **option)["rows"][0].values())[-1] == value


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("id,name\nA,Smith, Jones\nB,Doe, Jane", "row 2 has 3 values, and the header has 2"),
        ('id,name\nA,"Smith\nB,Doe', "in row 2, a quotation mark opens a value and none closes it"),
        ("id,name,id\nA,B,C", '2 columns named "id"'),
        ("id,sum\n,EUR\nA,1\nB,2", "rows 1 and 2 both look like headings"),
        ("id,sum\n" + "A,1\n" * 10_000, "its 10,000 rows take more than the limit"),
        ("\n", "it is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_its_cause(saved, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(saved)


def test_an_odd_cell_and_a_unit_stay_text_and_are_noted():
    saved = "sum,price,account,paid\n1,€2.50,12345678901234567,TRUE\nn/a,€3,1,false\n3,€4,2,"
    table = read(saved)
    assert [list(row.values()) for row in table["rows"]] == [
        [1, "€2.50", "12345678901234567", True],
        ["n/a", "€3", "1", False],
        [3, "€4", "2", None],
    ]
    assert ['"n/a"' in table["notes"][0], "units" in table["notes"][1]] == [True, True]
    assert [row["price"] for row in read(saved, types={"price": "number"})["rows"]] == [2.5, 3, 4]
    with pytest.raises(UnreadableFile, match='row 3 has "n/a" under "sum", which is not a number'):
        read(saved, types={"sum": "number"})


def test_units_that_differ_are_not_dropped():
    with pytest.raises(UnreadableFile, match='row 3 has "50 DR" under "sum", which has another unit than "100 CR"'):
        read("id,sum\nA,100 CR\nB,50 DR", types={"sum": "number"})


@pytest.mark.parametrize("last", ["3,Total,7", "3,Total Energies,11", "3,,11"])
def test_an_invoice_that_only_resembles_a_row_of_totals_is_kept(last):
    assert len(read(f"id,vendor,sum\n10,Shell,5\n20,BP,6\n{last}")["rows"]) == 3
    assert len(read(f"id,vendor,sum\n1,Shell,5\n2,BP,6\n{last}")["rows"]) == 3


@pytest.mark.parametrize("above", ["Title,,\n", "Account:,12345,\nMonth:,May,\n,,\n"])
def test_the_header_of_a_sparse_table_is_found_below_a_title(above):
    assert read(f"{above}name,city,sum\nAnn,,\nBob,,\nCy,York,1")["columns"] == ["name", "city", "sum"]


def test_comments_above_a_single_column_are_left_out():
    assert read("# Exported: today\n# Source: CRM\nemail\nann")["rows"] == [{"email": "ann"}]


def test_a_merged_cell_is_in_each_of_its_rows():
    content = workbook(merge="A2:A3", one=[["city", "sum"], ["York", 1], [None, 0.1 + 0.2]])
    assert read(content, "a.xlsx")["rows"] == [{"city": "York", "sum": 1}, {"city": "York", "sum": 0.3}]


def test_a_flow_reads_the_table_of_a_workbook(operator):
    rows = [["00123", "Smith, Jones", 1840.5, date(2030, 3, 14)], ["456", "Müller", -12, datetime(2030, 4, 2)]]  # noqa: DTZ001
    content = workbook(cover=[["Read me"], ["first"]], march=[["Invoices"], [], list(ROWS[0]), *rows])
    execution = run(operator, "Invoices.XLSX", content)
    assert execution["output"]["table"] == {"columns": list(ROWS[0]), "rows": ROWS}
    assert 'it read the sheet "march"' in operator.events(execution, "node_completed")[1]["data"]["note"]
    assert execution["untrusted"] == ["an uploaded file"]
    assert 'a.xlsx: it has no sheet "March"; did you mean' in run(operator, "a.xlsx", content, sheet="March")["error"]


def test_a_workbook_that_would_exhaust_its_parser_only_fails_its_step(operator):
    content = workbook(one={0: ["a", "b"], 1_000_000: [None] * 90 + ["far"]})
    assert "it is damaged, or reading it takes more than" in run(operator, "a.xlsx", content)["error"]


@pytest.mark.parametrize("name", ["date", "Due date", "invoiceDate", "created_at", "Rechnungsdatum"])
def test_a_date_that_is_written_as_a_count_of_days_is_a_date(name):
    table = read(f"{name};sum\n47556;47556\n47575,5;47575")
    assert table["rows"] == [{name: "2030-03-14", "sum": 47556}, {name: "2030-04-02T12:00:00", "sum": 47575}]
    assert "47556 is read as 2030-03-14" in table["notes"][0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, [47556, 45000]) for name in ("due", "Hired", "born", "timestamp", "date id", "Valued at")),
        *((name, [47556, 45000]) for name in ("Paid to date", "Balance at date", "Balance at due date")),
        ("date", [24001, 24366]),
        ("date", [40324, 50324, 140324]),
    ],
)
def test_a_number_that_could_be_a_count_of_days_stays_a_number(name, values):
    assert [row[name] for row in read("\n".join(map(str, [name, *values])))["rows"]] == values


def test_a_note_says_how_to_read_a_count_of_days_as_a_date():
    note = '"due" has 47556; if that is the date 2030-03-14, give it the type date'
    assert read("id,due\nA,47556")["notes"] == [note]
    content = workbook(one=[["id", "due"], ["A", date(2030, 3, 13)], ["B", 47556], ["C", date(2030, 3, 15)]])
    table = read(content, "a.xlsx")
    assert (table["rows"][1]["due"], table["notes"][-1]) == (47556, note)
    assert read(content, "a.xlsx", types={"due": "date"})["rows"][1]["due"] == "2030-03-14"
    assert read("id,date\nA,47556", types={"date": "number"})["rows"][0]["date"] == 47556


def test_a_workbooks_formats_give_a_code_its_zeros_and_a_date_its_first_day():
    with xlsxwriter.Workbook(made := io.BytesIO(), {"date_1904": True}) as book:
        book.add_worksheet("cover").write(0, 0, "Read me")
        sheet = book.add_worksheet("codes")
        sheet.write_row(1, 1, ["zip", "invoice", "ssn", "sum", "date"])
        for column, pattern in enumerate(["00000", '"INV-"0000', r"000\-00\-0000", "#,##0.00", "General"], 1):
            sheet.write_column(
                2, column, [46094 if column == 5 else 123, 45678], book.add_format({"num_format": pattern})
            )
    assert [list(row.values()) for row in read(made.getvalue(), "a.xlsx")["rows"]] == [
        ["00123", "INV-0123", "000-00-0123", 123, "2030-03-14"],
        ["45678", "INV-45678", "000-04-5678", 45678, "2029-01-22"],
    ]


def test_a_format_that_pads_none_of_a_columns_numbers_leaves_them_numbers():
    with xlsxwriter.Workbook(made := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["hours", 12, 40], book.add_format({"num_format": "00"}))
    assert read(made.getvalue(), "a.xlsx")["rows"] == [{"hours": 12}, {"hours": 40}]


def test_an_open_document_cell_gives_the_code_that_it_shows():
    def row(*cells):
        kinds = ['"string"' if value is None else f'"float" office:value="{value}"' for _, value in cells]
        made = (
            f"<table:table-cell office:value-type={k}><text:p>{c[0]}</text:p>"
            for k, c in zip(kinds, cells, strict=True)
        )
        return f"<table:table-row>{''.join(f'{each}</table:table-cell>' for each in made)}</table:table-row>"

    rows = row(("zip", None), ("sum", None)) + row(("00123", 123), ("0.50", 0.5)) + row(("45678", 45678), ("7.00", 7))
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "table", "text", "number"))
    with zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><number:number number:min-integer-digits="5"/>'
            f'<table:table table:name="one">{rows}</table:table></office:document-content>',
        )
    assert read(made.getvalue(), "a.ods")["rows"] == [{"zip": "00123", "sum": 0.5}, {"zip": "45678", "sum": 7}]


def test_digits_that_a_sheet_keeps_as_text_stay_text_beside_amounts_that_it_does():
    table = read(workbook(one=[["code", "sum", "zip"], ["007", "1.5", "12345"]]), "a.xlsx")
    assert table["rows"] == [{"code": "007", "sum": 1.5, "zip": "12345"}]
    assert table["notes"][-1].startswith('"zip" has digits that are kept as text')


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("missing", ["n/a", "about 5", "offen", "waived"])
def test_a_first_row_that_lacks_its_number_is_no_second_header(missing, gap):
    table = read(f"name,city,sum\n{gap}Ann,York,{missing}\nBob,Hull,1\nCy,Bath,2")
    assert table["rows"][0] == {"name": "Ann", "city": "York", "sum": missing}


def test_a_first_row_that_could_be_the_header_is_noted():
    assert 'if it is the header, set "header_row" to 2' in read("Acme,Confidential\nid,sum\nA,1\nB,2")["notes"][0]
    spaced = read("name,days,sum\n\nAnn,sick,waived\n\nBob,1,2\n\nCy,3,4")
    assert spaced["columns"] == ["name", "days", "sum"]
