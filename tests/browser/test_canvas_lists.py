import json

from playwright.sync_api import expect

from tests.browser.canvas import button, card, field, needs_canvas
from tests.graphs import asks, line

pytestmark = needs_canvas


def test_a_flow_from_an_example_is_duplicated_exported_imported_found_and_switched_off(person):
    page = person("olive", "operator")
    page.goto("/flows/")
    button(page, "See the examples").click()
    page.get_by_label("expense-review").check()
    button(page, "Create").click()
    expect(card(page, "sign_off")).to_be_visible()

    page.goto("/flows/")
    names = page.locator(".q-entry-main > a")
    button(page, "More for expense-review").click()
    button(page, "Duplicate").click()
    expect(names).to_have_text(["expense-review", "expense-review copy"])
    button(page, "More for expense-review").click()
    with page.expect_download() as download:
        button(page, "Export").click()
    exported = download.value.path().read_bytes()

    picker = page.locator("input[type=file]")
    picker.set_input_files({"name": "list.json", "mimeType": "application/json", "buffer": b"[1]"})
    expect(page.get_by_role("alert")).to_contain_text("“list.json” is not a flow")
    picker.set_input_files({"name": "flow.json", "mimeType": "application/json", "buffer": b"\xef\xbb\xbf" + exported})
    expect(field(page, "Flow name")).to_have_value("expense-review 2")

    page.goto("/flows/")
    field(page, "Search the flows").fill("review 2")
    expect(names).to_have_text(["expense-review 2"])
    page.get_by_role("switch").click()
    expect(button(page, "Run expense-review 2")).to_be_disabled()
    [imported] = page.api.get("/flows?search=review 2")["results"]
    assert not imported["is_active"]
    assert imported["flow_data"] == json.loads(exported)["flow_data"]


def test_executions_are_filtered_by_flow_and_by_status(person):
    page = person("olive", "operator")
    page.api.run(page.api.save(line(), name="quick"))
    page.api.run(page.api.save(line(asks()), name="asking"))
    page.goto("/executions/")
    names = page.locator(".q-entry-main > a")
    expect(names).to_have_text(["asking", "quick"])
    field(page, "Status").select_option("completed")
    page.reload()
    expect(names).to_have_text(["quick"])
    field(page, "Flow").select_option(label="asking")
    expect(page.get_by_text("No execution matches")).to_be_visible()


def test_the_pages_need_a_login_and_show_nothing_of_another_tenant(person, site):
    page = person("olive", "operator")
    foreign = site.member("stranger", tenant="elsewhere").run(line())
    assert page.goto(f"/flows/{foreign['flow_id']}/").status == 404
    assert page.goto(f"/executions/{foreign['id']}/").status == 404
    page.context.clear_cookies()
    page.goto("/flows/")
    assert page.url.endswith("/login/?next=/flows/")
