import json

from playwright.sync_api import expect

from tests.browser.canvas import (
    add,
    button,
    card,
    configs,
    drafted,
    edit,
    expect_node,
    expect_status,
    field,
    needs_canvas,
    routes,
    save,
)
from tests.graphs import graph, line, node, sets

pytestmark = needs_canvas


def test_a_flow_is_drawn_from_nothing_saved_run_answered_and_completed(person):
    page = person("olive", "operator")
    page.goto("/flows/")
    button(page, "New flow").click()
    field(page, "Name").fill("Payments")
    button(page, "Create").click()
    card(page, "start").click()
    button(page, "Add to Inputs").click()
    field(page, "Name").fill("amount")
    field(page, "Type").select_option(label="number")

    add(page, "if")
    expect(card(page, "condition")).to_contain_text('"expression" is required')
    field(page, "Expression").fill("amount > 1000")
    expect(card(page, "condition")).not_to_contain_text("is required")

    add(page, "human")
    field(page, "Prompt").press_sequentially("Pay {{am")
    expect(page.get_by_role("listbox", name="Variables").get_by_role("option")).to_have_text(["amount start"])
    page.keyboard.press("Enter")
    page.keyboard.type("?")
    button(page, "Add to Fields").click()
    field(page, "Name").fill("ok")
    field(page, "Type").select_option(label="boolean")

    button(page, "Add a node N").click()
    end = page.get_by_role("option", name="End Finishes")
    end.drag_to(page.locator(".react-flow__pane"), target_position={"x": 760, "y": 640})
    button(page, "Add to Output").click()
    field(page, "Output key 1").fill("paid")
    field(page, "Output value 1").fill("{{ ok | default(true) }}")
    card(page, "condition").locator('[data-handleid="out:false"]').drag_to(card(page, "end"), steps=5)
    card(page, "human_input").click()
    field(page, "Connect next to").select_option("end")

    button(page, "Run").click()
    field(page, "Amount").fill("a lot")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("This must be a number")
    field(page, "Amount").fill("2500")
    page.keyboard.press("Enter")

    expect_status(page, "Paused")
    expect(page.locator(".q-standing")).to_contain_text("Unpublished draft")
    page.reload()
    expect_node(page, "human_input", "waiting_for_input")
    expect(page.locator('.q-link-line[data-tone="taken"]')).to_have_count(2)
    expect(page.get_by_text("Pay 2500?")).to_be_visible()
    field(page, "No").check()
    button(page, "Send answer").click()
    expect_status(page, "Completed")
    expect(field(page, "Output")).to_contain_text("paid false")
    expect(page.locator('.q-link-line[data-tone="untaken"]')).to_have_count(1)


def test_an_edited_flow_gains_the_edit_and_positions_and_nothing_else(person):
    page = person("olive", "operator")
    given = graph(
        "start>constructor>odd>end constructor:lacking>end",
        constructor=sets(id=2**53 + 1, ratio=1.0, text="12"),
        odd=node("FromAPlugin", colour="red"),
    )
    given |= {"viewport": {"x": 1, "y": 2, "zoom": 3}, "notes": ["kept"]}
    given["nodes"][0] |= {"position": {"x": 5.5, "y": 6}, "selected": True, "measured": {"width": 9}, "owner": "Ann"}
    given["edges"][0] |= {"animated": True, "type": "step"}
    given["edges"].append({"source": "start", "target": "nowhere"})
    flow = edit(page, given)
    expect(page.locator(".react-flow__edge")).to_have_count(4)
    card(page, "constructor").click()
    expect(field(page, "Values value 1")).to_have_value("9007199254740993")
    expect(page.locator(".q-standing")).to_have_text("Version 1")

    field(page, "Label").fill("Builder")
    saved = save(page, flow)
    assert configs(saved)["constructor"].pop("label") == "Builder"
    assert len({json.dumps(each.pop("position")) for each in saved["nodes"][1:]}) == 3
    assert json.dumps(saved, sort_keys=True) == json.dumps(given, sort_keys=True)


def test_someone_who_may_not_edit_sees_and_runs_what_is_published(person):
    olive, uma = person("olive", "operator"), person("uma", "user")
    flow = olive.api.save(line(sets(a=1)))
    olive.api.call("PUT", f"/flows/{flow['id']}/draft", {"flow_data": line(node("Fail", message="Half done"))})
    edit(uma, flow)
    expect(uma.get_by_text("Read only")).to_be_visible()
    expect(button(uma, "Publish")).to_have_count(0)
    card(uma, "n1").click()
    expect(field(uma, "Values value 1")).to_be_disabled()
    uma.keyboard.press("Delete")
    expect(card(uma, "n1")).to_be_visible()
    button(uma, "Run").click()
    button(uma.get_by_role("dialog"), "Run").click()
    expect_status(uma, "Completed")


def test_copy_paste_delete_and_drag_are_undone_and_redone_and_leaving_saves(person):
    page = person("olive", "operator")
    flow = edit(page, line(sets(a=1), sets(b=2)))
    cards, standing = page.locator(".react-flow__node"), page.locator(".q-standing")
    card(page, "n1").drag_to(page.locator(".react-flow__pane"), target_position={"x": 500, "y": 150}, steps=5)
    expect(standing).to_have_text("Draft saved")
    page.keyboard.press("Control+z")
    expect(standing).to_have_text("Version 1")

    for keys in ("Control+a", "Control+c", "Control+v"):
        page.keyboard.press(keys)
    expect(cards).to_have_count(7)  # a flow has one Start
    page.keyboard.press("Delete")
    expect(cards).to_have_count(4)
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+Shift+z")
    expect(cards).to_have_count(7)

    page.get_by_role("link", name="All flows").click()
    expect(page.get_by_text("unpublished changes")).to_be_visible()
    saved = drafted(page, flow)
    assert configs(saved)["n2_2"] == {"values": {"b": 2}}
    assert routes(saved) >= {("n1_2", None, "n2_2"), ("n2_2", None, "end_2")}


def test_forms_give_typed_values_keep_edges_with_their_case_and_hold_code(person):
    page = person("olive", "operator")
    child = page.api.save(line(), name="child")
    cases = [{"handle": "a", "expression": "true"}, {"handle": "ab", "expression": "true"}]
    nodes = {"pick": node("Switch", cases=cases), "code": node("Code"), "sub": node("SubFlow")}
    flow = edit(page, graph("start>pick pick:a>set pick:ab>code pick:default>sub", **nodes))
    card(page, "pick").click()
    field(field(page, "Cases 1"), "Handle").press("End")
    page.keyboard.type("bc")  # on its way it is "ab", as the other case is

    card(page, "set").click()
    for row, (key, text) in enumerate([("n", "1.50"), ("zip", "12345"), ("on", "true")], 1):
        button(page, "Add to Values").click()
        field(page, f"Values key {row}").fill(key)
        field(page, f"Values value {row}").press_sequentially(text)
    field(page, "Type of Values value 2").select_option("Text")

    card(page, "code").click()
    page.get_by_role("textbox", name="Code").click()
    page.keyboard.type("def main():\nreturn 12")
    page.keyboard.press("Backspace")
    card(page, "sub").click()
    field(page, "Flow").select_option(label=child["name"])

    saved = save(page, flow)
    assert routes(saved) >= {("pick", "abc", "set"), ("pick", "ab", "code")}
    assert configs(saved)["set"] == {"values": {"n": "1.50", "zip": "12345", "on": True}}
    assert configs(saved)["code"] == {"code": "def main():\n    return 1"}
    assert configs(saved)["sub"] == {"flow": "child"}


def test_a_new_http_node_spares_its_retries_and_shows_only_the_options_of_its_kind_of_pages(person):
    page = person("ann", "operator")
    flow = edit(page, graph("start>end"))
    add(page, "http")
    field(page, "Paginate").select_option("By a cursor in the reply")
    field(page, "Next").fill("page.body.after")
    field(page, "Cursor").fill("after")
    paginate = {"next": "page.body.after", "cursor": "after"}
    assert configs(save(page, flow))["http"] == {"retry": {"only_transient": True}, "paginate": paginate}
    field(page, "Paginate").select_option("By the Link header")
    expect(field(page, "Cursor")).to_have_count(0)
    assert configs(save(page, flow))["http"]["paginate"] == {}


def test_every_type_of_node_has_a_form_under_a_strict_content_security_policy(person):
    def with_policy(route):
        response = route.fetch()
        route.fulfill(response=response, headers=response.headers | {"content-security-policy": "default-src 'self'"})

    page, refused = person("olive", "operator"), []
    page.on("console", lambda message: "Content Security Policy" in message.text and refused.append(message.text))
    page.route(lambda url: "/flows/" in url and "/api/" not in url, with_policy)
    kinds = [kind for kind in page.api.get("/flows/node-types")["results"] if kind["type"] != "Start"]
    edit(page, graph("start", **{kind["type"]: node(kind["type"]) for kind in kinds}))
    button(page, "Fit to view").click()
    for kind in kinds:
        card(page, kind["type"]).dispatch_event("click")
        labels = page.locator(".q-panel .q-field > div > label").all_text_contents()
        assert {label.lower().replace(" ", "_") for label in labels} >= kind["schema"]["properties"].keys()
        if kind["type"] == "Code":
            expect(page.get_by_role("textbox", name="Code")).to_be_visible()
    assert not refused


def test_a_node_is_inserted_into_an_edge_and_added_where_an_edge_is_let_go(person):
    page = person("olive", "operator")
    flow = edit(page, line())
    edge = page.locator(".react-flow__edge-interaction").bounding_box()
    page.mouse.move(edge["x"] + edge["width"] / 2, edge["y"])
    button(page, "Insert a node").click()
    page.keyboard.type("wait\n")
    handle = card(page, "wait").locator('[data-handleid="out:error"]')
    handle.drag_to(page.locator(".react-flow__pane"), target_position={"x": 700, "y": 600}, steps=5)
    field(page, "Search the node types").press_sequentially("fail\n")
    assert routes(save(page, flow)) == {("start", None, "wait"), ("wait", None, "end"), ("wait", "error", "fail")}
