import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.browser.canvas import button, card, field, needs_canvas, press_until_it_leaves
from tests.browser.network import slow_link
from tests.graphs import asks, line, node, sets

pytestmark = needs_canvas


def test_a_flow_from_an_example_is_duplicated_exported_imported_found_and_switched_off(person):
    page = person("olive", "operator")
    page.goto("/flows/")
    button(page, "See the examples").click()
    page.get_by_label("expense-review").check()
    press_until_it_leaves(page, "Create")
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
    # The file is chosen again and again, from within the page that is leaving.
    page.evaluate(
        """text => setInterval(() => {
            const [picker, chosen] = [document.querySelector("input[type=file]"), new DataTransfer()];
            chosen.items.add(new File([text], "flow.json"));
            picker.files = chosen.files;
            picker.dispatchEvent(new Event("change", {bubbles: true}));
        }, 50)""",
        "\ufeff" + exported.decode(),
    )
    expect(field(page, "Flow name")).to_have_value("expense-review 2")

    page.goto("/flows/")
    expect(names).to_have_count(3)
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


def test_the_settings_send_only_what_was_changed_and_a_duplicate_keeps_them(person):
    page = person("olive", "operator")
    path = f"/flows/{page.api.save(line(), name='orders')['id']}"
    page.goto(f"{path}/")
    button(page, "More").click()
    button(page, "Settings").click()
    page.api.call("PATCH", path, {"owners": [page.username]})
    field(page, "Title of its executions").fill("Order {{ order")
    button(page, "Save the settings").click()
    expect(page.get_by_role("alert")).to_contain_text("is not a template")
    field(page, "Title of its executions").fill("Order {{ order }}")
    button(page, "Save the settings").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.goto("/flows/")
    button(page, "More for orders").click()
    button(page, "Duplicate").click()
    expect(page.get_by_role("link", name="orders copy", exact=True)).to_be_visible()
    [copy] = page.api.get("/flows?search=copy")["results"]
    assert (copy["title"], copy["owners"]) == ("Order {{ order }}", [page.username])


def test_a_slow_reply_to_an_old_search_does_not_replace_a_newer_one_and_days_are_the_viewers(person):
    # In one of these zones, it is now another day than in UTC.
    zone = "Pacific/Kiritimati" if datetime.now(ZoneInfo("UTC")).hour >= 10 else "Pacific/Pago_Pago"
    page = person("olive", "operator", timezone_id=zone)
    flow = page.api.save(line(), title="Order {{ order }}")
    *_, last = (page.api.run(flow, {"order": order}) for order in ("A-1", "B-2"))
    page.goto("/executions/")
    names = page.locator(".q-entry-main > a")
    expect(names).to_have_text(["Order B-2", "Order A-1"])
    slow_link(page, 300)
    held = []
    page.route("**/executions?search=a-1*", lambda route: held.append(route))
    with page.expect_request("**/executions?search=a-1*"):
        field(page, "Search the executions").fill("a-1")
    field(page, "Search the executions").fill("b-2")
    expect(names).to_have_text(["Order B-2"])
    with page.expect_request_finished(lambda request: "search=a-1" in request.url):
        held[0].continue_()
    page.wait_for_timeout(200)
    assert names.all_inner_texts() == ["Order B-2"]

    day = datetime.fromisoformat(last["created_at"]).astimezone(ZoneInfo(zone)).date()
    field(page, "To").fill(str(day - timedelta(days=1)))
    expect(page.get_by_text("No execution matches")).to_be_visible()
    field(page, "From").fill(str(day))
    field(page, "To").fill(str(day))
    expect(names).to_have_text(["Order B-2"])


def test_rows_under_show_more_refresh(person):
    page = person("olive", "operator")
    oldest = page.api.run(page.api.save(line(asks()), name="oldest"))
    page.api.run(line(node("Map", items=str(list(range(50))), flow=line())))
    slow_link(page, 300)
    page.goto("/executions/?children=true")
    button(page, "Show more").click()
    row = page.get_by_role("listitem").filter(has_text="oldest")
    expect(row).to_contain_text("Paused")
    page.api.answer(oldest)
    expect(row).to_contain_text("Completed")
    expect(page.locator(".q-entries > li")).to_have_count(52)


def test_chosen_executions_are_retried_once_and_cancelled_after_a_warning(person):
    page = person("olive", "operator")
    flow = page.api.save(line(sets(share="{{ 1 / 0 }}")), title="Order {{ order }}")
    first, _ = (page.api.run(flow, {"order": order}) for order in (1, 2))
    parent = page.api.run(page.api.save(line(node("SubFlow", flow=line(asks()))), name="parent"))
    page.goto("/executions/?children=true")
    slow_link(page)
    field(page, "Choose all that can be retried or cancelled").check()
    button(page, "Retry 2").click()
    page.api.post(f"/flows/executions/{first['id']}/retry?wait=60")
    button(page, "Retry 2 executions").dblclick()
    expect(page.get_by_role("dialog", name="1 of 2 retried")).to_contain_text("Order 1 was not retried: it has been")
    button(page, "Close").click()
    expect(page.get_by_role("link", name="Retried:")).to_have_count(2)
    assert len(page.api.get(f"/flows/executions?flow={flow['id']}")["results"]) == 4

    field(page, "Choose parent").uncheck()
    button(page, "Cancel 1").click()
    expect(page.get_by_role("dialog")).to_contain_text('Its parent, "parent", fails at node "n1".')
    button(page, "Cancel 1 execution").click()
    expect(page.get_by_text("Cancelled 1 execution.")).to_be_visible()
    assert page.api.rested(parent)["status"] == "failed"


def test_the_pages_need_a_login_and_show_nothing_of_another_tenant(person, site):
    page = person("olive", "operator")
    foreign = site.member("stranger", tenant="elsewhere").run(line())
    assert page.goto(f"/flows/{foreign['flow_id']}/").status == 404
    assert page.goto(f"/executions/{foreign['id']}/").status == 404
    page.context.clear_cookies()
    page.goto("/flows/")
    assert page.url.endswith("/login/?next=/flows/")
