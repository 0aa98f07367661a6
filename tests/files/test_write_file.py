import io
import json
import zipfile

import pytest
import python_calamine

from tests.graphs import graph, line, node

ROWS = [
    {"code": "00123", "note": "=SUM(A1)", "sum": -1.5, "due": "2030-03-14"},
    {"code": 12345678901234567, "note": "Zoë", "tags": ["a"]},
]


def written(api, **options):
    execution = api.run(line(node("WriteFile", **options), output={"file": "{{ n1 }}"}), {"rows": ROWS})
    assert execution["error"] is None
    return execution["output"]["file"]


def download(api, file):
    return api.send("GET", f"/files/{file['id']}").content


def test_a_csv_holds_no_formula_and_opens_in_excel(operator):
    content = download(operator, written(operator, name="report.csv", rows="rows"))
    assert content.decode().splitlines() == [
        "\ufeffcode,note,sum,due,tags",
        "00123,'=SUM(A1),-1.5,2030-03-14,",
        '12345678901234567,Zoë,,,"[""a""]"',
    ]


def test_a_workbook_keeps_text_as_text_and_dates_as_dates(operator):
    content = download(operator, written(operator, name="report.xlsx", rows="rows", columns=["due", "note", "code"]))
    sheet = python_calamine.load_workbook(io.BytesIO(content)).get_sheet_by_index(0, load_merged_cells=False)
    header, first, second = sheet.to_python()
    assert header == ["due", "note", "code"]
    assert (first[0].isoformat(), first[1:], second) == (
        "2030-03-14",
        ["=SUM(A1)", "00123"],
        ["", "Zoë", str(ROWS[1]["code"])],
    )
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")


def test_json_and_text_are_written_as_given(operator):
    assert json.loads(download(operator, written(operator, name="a.json", rows="rows"))) == ROWS
    file = written(operator, name="../{{ rows[0].code }}.md", text="# {{ rows[1].note }}")
    assert (file["name"], download(operator, file).decode()) == (".._00123.md", "# Zoë")


def test_only_those_who_see_the_execution_can_download_it(operator, user, member, outsider):
    flow = operator.save(line(node("WriteFile", name="a.txt", text="hello")))
    path = f"/files/{user.run(flow)['output']['n1']['id']}"
    readers = (user, operator, member("una", "user"), outsider)
    assert [who.send("GET", path).status_code for who in readers] == [200, 200, 404, 404]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "a.pdf", "rows": "rows"}, "needs a name that ends in one of"),
        ({"name": "a.xlsx", "text": "a"}, 'is made of "rows"'),
        ({"name": "a.csv"}, 'either "rows" or "text"'),
    ],
)
def test_a_name_that_does_not_fit_the_content_is_found_at_saving(operator, options, cause):
    [problem] = operator.save(graph("start>file>end", file=node("WriteFile", **options)))["problems"]
    assert cause in problem["message"]
