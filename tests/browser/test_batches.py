from playwright.sync_api import expect

from tests.browser.canvas import add, button, configs, edit, expect_status, field, needs_canvas, save, watch
from tests.browser.network import slow_link
from tests.graphs import asks, graph, line, node, sets, when

pytestmark = needs_canvas


def test_cancelling_a_maps_child_warns_that_its_parent_fails(person):
    page = person("olive", "operator")
    paused = page.api.run(page.api.save(line(node("Map", items=[1, 2, 3], flow=line(asks()))), name="invoices"))
    watch(page, {"id": paused["waiting"][0]["execution_id"]})
    expect_status(page, "Paused")
    slow_link(page)
    button(page, "Cancel").click()
    expect(button(page, "Cancel the execution")).to_be_disabled()
    warning = 'Its parent, "invoices", fails at node "n1". That node\'s 2 other unfinished children are cancelled too.'
    expect(page.get_by_role("dialog")).to_contain_text(warning)
    button(page, "Cancel the execution").dblclick()
    expect_status(page, "Cancelled")
    assert page.api.rested(paused)["status"] == "failed"


def test_failed_items_are_listed_and_run_again_once(person):
    def draw(if_large):
        check = graph("start>large:true>no large:false>end", large=when("item.total > 1"), no=if_large)
        each = node("Map", label="Each invoice", items="invoices", flow=check, on_item_error="continue")
        return line(each, node("SetState", label="Report", values={}))

    page = person("olive", "operator")
    flow = page.api.save(draw(node("Fail", message="<b>{{ item.total }}</b> is too large")))
    done = page.api.run(flow, {"invoices": [{"total": total} for total in range(14)]})
    watch(page, done)
    slow_link(page)
    listed = field(page, "Failed items")
    expect(page.locator(".q-bar")).to_contain_text("12 items failed")
    expect(listed.get_by_role("listitem").first).to_have_text(
        'Item 2 of Each invoicenode "no": <b>2</b> is too large{"total":2}'
    )
    button(page, "Show more failed items").dblclick()
    expect(listed.get_by_role("listitem")).to_have_count(12)

    page.api.call("PATCH", f"/flows/{flow['id']}", {"flow_data": draw(node("End"))})
    button(page, "Run them again").click()
    expect(page.get_by_role("dialog")).to_contain_text("What follows the Map runs again too: Report, end.")
    page.get_by_text("Use the flows as they are now").click()
    button(page, "Run again").dblclick()
    expect(field(page, "Execution")).to_contain_text("A retry of")
    expect_status(page, "Completed")
    expect(listed).to_have_count(0)
    assert len(page.api.read(done)["derived"]) == 1


def test_a_new_map_frees_places_and_keeps_its_errors(person):
    page = person("olive", "operator")
    flow = edit(page, line(sets(map_errors=1)))
    add(page, "Map")
    options = {"retry": {"only_transient": True}, "count_paused": False, "errors_key": "map_errors_2"}
    assert configs(save(page, flow))["map"] == options
