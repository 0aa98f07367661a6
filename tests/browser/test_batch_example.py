import python_calamine
from playwright.sync_api import expect

from flows.services import catalog
from tests.browser.canvas import button, edit, expect_status, field, needs_canvas

pytestmark = needs_canvas

INVOICES = "March\n\ninvoice;vendor;amount\n0041;Acme;99,50\n0042;=Globex;7.200,00\n0043;Initech;n/a\n"


def test_a_spreadsheet_goes_in_two_people_sign_and_a_report_comes_out(person, tmp_path):
    page, signers = person("olive", "operator"), [person(name, "approver") for name in ("april", "ben")]
    [example] = [each for each in catalog.examples() if each.name == "invoice-batch"]
    edit(page, page.api.post("/flows", example.as_json()))
    button(page, "Run").click()
    with page.expect_response("**/api/files"):
        field(page, "Invoices").set_input_files(
            {"name": "march.csv", "mimeType": "text/csv", "buffer": INVOICES.encode()}
        )
    page.get_by_role("dialog").get_by_role("button", name="Run").click()
    expect_status(page, "Paused")
    expect(page.get_by_role("heading", name="Invoices in march.csv", level=1)).to_be_visible()
    for signer in signers:
        signer.goto("/inbox/")
        expect(signer.get_by_role("cell", name="7200.00")).to_be_visible()
        with signer.expect_response(lambda response: response.request.method == "POST"):
            button(signer, "Approve").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="report.xlsx").click()
    download.value.save_as(report := tmp_path / download.value.suggested_filename)
    _, *rows = python_calamine.load_workbook(report).get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[:5] for row in rows] == [
        ["0041", "Acme", 99.5, "approved", ""],
        ["0042", "=Globex", 7200, "approved", ", ".join(signer.username for signer in signers)],
        ["0043", "Initech", "n/a", "failed", ""],
    ]
    assert '"amount" must be a number' in rows[2][5]
