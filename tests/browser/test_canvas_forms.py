"""The forms that know what a tool or a child flow takes, graphs in place, and notes."""

from playwright.sync_api import expect

from tests.browser.canvas import add, button, card, configs, edit, field, needs_canvas, save
from tests.graphs import graph, line, node

pytestmark = needs_canvas


def test_forms_know_their_tool_and_child_keep_what_is_typed_and_mark_their_problems(person):
    page = person("ada", "admin")
    inputs = [
        {"name": "zip"},
        {"name": "price", "type": "number"},
        {"name": "rush", "type": "boolean", "default": False},
    ]
    inputs.append({"name": "codes", "type": "array", "items": {"type": "string"}})
    page.api.save(graph("start>end", start=node("Start", inputs=inputs)), name="ship")
    nodes = {
        "start": node("Start", inputs=[{"name": "city"}]),
        "each": node("Loop", items="[1]"),
        "http": node("Http", url="https://shop.example", query={"v": 1.1}),
        "tool": node("Tool", tool="sql_query"),
        "sub": node("SubFlow", flow="ship", input={"old": 1}),
    }
    flow = edit(page, graph("start>each each:body>http>tool each:done>sub", **nodes))

    card(page, "start").click()
    field(page, "Inputs 1").get_by_text("More").click()
    field(page, "Default").press_sequentially("10115")
    card(page, "each").click()
    field(page, "Collect").press_sequentially("ht")
    page.keyboard.press("Enter")
    card(page, "tool").click()
    field(page, "Target").select_option(label="demo")
    field(page, "Sql").fill("select {{ http.body }}")
    expect(page.locator(".q-panel")).to_contain_text("pasted into SQL")
    field(page, "Sql").fill("select :n")
    button(page, "Add to Parameters").click()
    field(page, "Parameters key 1").fill("n")
    field(page, "Parameters value 1").fill("{{ http.body }}")

    card(page, "http").click()
    field(page, "Query value 1").press("End")
    page.keyboard.type("0")
    button(page, "Add to Query").click()
    field(page, "Query key 2").fill("price")
    field(page, "Query value 2").press_sequentially("19.90")
    button(page, "Make it the number 19.9").click()
    field(page, "Output key").press_sequentially("city_list")
    field(page, "URL").fill("{{ city")
    expect(field(page, "URL")).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".q-field[data-problem=error]")).to_contain_text("Bad template syntax")
    field(page, "URL").fill("https://shop.example/{{ city }}")
    expect(page.locator(".q-field[data-problem=error]")).to_have_count(0)

    card(page, "sub").click()
    field(page, "Zip").fill("01067")
    field(page, "Price").fill("19.90")
    field(page, "Rush").select_option("A template…")
    field(page, "Rush as a template").fill("{{ city == '' }}")
    button(page, "Add to Codes").click()
    field(page, "Codes 1").fill("12")
    button(page, "Remove old").click()

    saved = configs(save(page, flow))
    assert saved["start"]["inputs"] == [{"name": "city", "default": "10115"}]
    assert (saved["http"]["query"], saved["each"]["collect"]) == ({"v": "1.10", "price": 19.9}, "city_list")
    arguments = {"sql": "select :n", "parameters": {"n": "{{ city_list.body }}"}}
    assert saved["tool"] == {"tool": "sql_query", "target": "demo", "arguments": arguments}
    assert saved["sub"]["input"] == {"zip": "01067", "price": 19.9, "rush": "{{ city == '' }}", "codes": ["12"]}


def test_a_graph_in_place_is_drawn_with_a_note_and_runs(person):
    page = person("olive", "operator")
    flow = edit(page, line(node("Map", items="[1, 2]"), output={"all": "{{ n1 }}"}))
    card(page, "n1").click()
    button(page, "Draw a graph in place").click()
    expect(card(page, "n1")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(card(page, "n1")).to_be_visible()
    page.keyboard.press("Control+Shift+z")
    card(page, "n1").dblclick()

    card(page, "end").click()
    button(page, "Delete the node").click()
    add(page, "wait")
    expect(field(page, "Seconds")).to_be_focused()
    page.keyboard.type("never")
    expect(page.locator(".q-field[data-problem=error]")).to_contain_text("Seconds")
    field(page, "Seconds").fill("0")
    add(page, "end")
    button(page, "Add to Output").click()
    field(page, "Output key 1").fill("twice")
    field(page, "Output value 1").press_sequentially("{{ ite")
    expect(page.get_by_role("listbox", name="Variables").get_by_role("option")).to_have_text(["item n1"])
    field(page, "Output value 1").fill("{{ item * 2 }}")
    button(page, "Back").click()
    expect(field(page, "Node")).to_contain_text("A graph in place, with 3 nodes")

    button(page, "Add a note").click()
    page.keyboard.type("Ask Ann before {{ changing this")
    before = page.get_by_role("note").bounding_box()
    button(page, "Move the note").drag_to(page.locator(".react-flow__pane"), target_position={"x": 300, "y": 600})
    assert page.get_by_role("note").bounding_box()["y"] > before["y"] + 300

    drawn = save(page, flow)
    assert [note["text"] for note in drawn["notes"]] == ["Ask Ann before {{ changing this"]
    copy = page.api.save(drawn)
    assert page.api.get(f"/flows/{copy['id']}/export")["flow_data"]["notes"] == drawn["notes"]
    assert page.api.run(copy)["output"] == {"all": [{"twice": 2}, {"twice": 4}]}
