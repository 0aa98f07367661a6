"""The canvas saves a draft as it is edited, shares it between editors, and publishes it."""

import json

from playwright.sync_api import expect

from tests.browser.canvas import (
    add,
    button,
    card,
    choose,
    configs,
    drafted,
    edit,
    expect_standing,
    field,
    needs_canvas,
    press_until_it_leaves,
    publish,
    published,
    save,
    set_field,
)
from tests.graphs import graph, line, node, sets, when

pytestmark = needs_canvas


def add_input_and_reply(page, name):
    card(page, "start").click()
    button(page, "Add to Inputs").click()
    field(page, "Name").fill(name)
    add(page, "llm")
    field(page, "Prompt").fill(f"About {{{{ {name} }}}}")
    field(page, "Connect next to").select_option("end")
    card(page, "end").dispatch_event("click")
    button(page, "Add to Output").click()
    field(page, "Output key 1").fill(name)
    field(page, "Output value 1").fill("{{ llm }}")


def test_two_editors_keep_their_own_work_through_a_merge_an_undo_and_an_overlap(person):
    ann, bob = person("ann", "operator"), person("bob", "operator")
    flow = edit(ann, line())
    edit(bob, flow)
    bob.context.set_offline(True)
    add_input_and_reply(bob, "bobs")
    set_field(bob, "end", "Label", "Done")
    expect_standing(bob, "Offline: not saved")
    add_input_and_reply(ann, "anns")
    save(ann, flow)
    bob.context.set_offline(False)
    expect_standing(bob, "Draft saved")

    button(bob, "Undo").click()
    merged = configs(save(bob, flow))
    assert merged["end"] == {"output": {"anns": "{{ llm }}", "bobs": "{{ llm_2 }}"}}
    assert [merged[name]["prompt"] for name in ("llm", "llm_2")] == ["About {{ anns }}", "About {{ bobs }}"]
    assert [each["name"] for each in merged["start"]["inputs"]] == ["anns", "bobs"]

    field(bob, "Label").fill("Bob's")
    save(bob, flow)
    field(ann, "Label").fill("Ann's")
    expect(ann.get_by_role("dialog")).to_contain_text(f"overlap with those of {bob.username}")
    expect(ann.get_by_role("dialog")).to_contain_text("You both changed Label")
    assert configs(drafted(ann, flow))["end"]["label"] == "Bob's"
    button(ann, "Keep mine").click()
    assert configs(save(ann, flow)) == merged | {"end": merged["end"] | {"label": "Ann's"}}
    assert published(ann, flow) == flow["flow_data"]


def test_a_merge_that_renames_my_nodes_leaves_me_typing_in_my_own(person):
    page = person("olive", "operator")

    def asking(prompt):
        return graph("start>llm", llm=node("LLM", prompt=prompt))

    def colleague_saves(drawn):
        page.api.call("PUT", f"/flows/{flow['id']}/draft", {"flow_data": drawn})

    flow = edit(page, graph("start", start=node("Start")))
    theirs = graph("start>map", map=node("Map", items="[1]", flow=asking("Theirs")))
    colleague_saves(theirs)
    page.context.set_offline(True)
    page.keyboard.press("Escape")
    add(page, "map")
    button(page, "Draw a graph in place").click()
    card(page, "start").click()
    add(page, "llm")
    page.keyboard.type("Mi")
    page.context.set_offline(False)
    expect_standing(page, "Draft saved")
    page.keyboard.type("ne")
    merged = save(page, flow)
    assert [configs(configs(merged)[name]["flow"])["llm"]["prompt"] for name in ("map", "map_2")] == ["Theirs", "Mine"]

    configs(merged)["map_2"]["flow"]["nodes"].append({"id": "fail", **node("Fail", message="Theirs")})
    colleague_saves(merged)
    add(page, "fail")
    page.keyboard.type("Mi")
    save(page, flow)
    page.keyboard.type("ne")
    inner = configs(configs(save(page, flow))["map_2"]["flow"])
    assert [inner[name]["message"] for name in ("fail", "fail_2")] == ["Theirs", "Mine"]
    while "fail_2" in inner:
        button(page, "Undo").click()
        inner = configs(configs(save(page, flow))["map_2"]["flow"])
    assert (inner["fail"]["message"], inner["llm"]["prompt"]) == ("Theirs", "Mine")

    page.api.call("DELETE", f"/flows/{flow['id']}/draft")
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("took the draft back to version 1")


def test_no_edit_is_lost_to_a_slow_save_a_lost_reply_a_reload_or_the_flow_being_deleted(person):
    page = person("olive", "operator")
    flow = edit(page, graph("start>check check:true>end", check=when("x > 1")))
    held, path = [], f"**/api/flows/{flow['id']}/draft"
    page.route(path, lambda route: held.append(route), times=1)
    card(page, "check").click()
    with page.expect_request(lambda request: request.method == "PUT"):
        add(page, "fail")
    field(page, "Message").fill("Too small")
    expect_standing(page, "Saving…")
    held[0].fetch()
    held[0].abort()
    saved = configs(save(page, flow))
    assert (set(saved), saved["fail"]["message"]) == ({"start", "check", "end", "fail"}, "Too small")

    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.context.set_offline(True)
    field(page, "Message").fill("Far too small")
    page.evaluate("location.reload()")
    expect_standing(page, "Offline: not saved")
    assert asked == ["beforeunload"]

    page.api.call("DELETE", f"/flows/{flow['id']}")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_contain_text("This flow has been deleted")
    press_until_it_leaves(page, "Save as a copy")
    [copy] = page.api.get("/flows")["results"]
    assert configs(copy["flow_data"])["fail"]["message"] == "Far too small"


def test_a_draft_is_reviewed_published_rolled_back_restored_and_discarded(person):
    page = person("olive", "operator")
    flow = edit(page, line(sets(a=1), sets(b=2)))
    dialog = page.get_by_role("dialog")
    expect(button(page, "Publish")).to_be_disabled()
    card(page, "n2").click()
    button(page, "Delete the node").click()
    set_field(page, "n1", "Values value 1", "5")
    add(page, "if")
    button(page, "Publish").click()
    expect(dialog).to_contain_text("cannot be published with 1 error")
    expect(button(dialog, "Publish")).to_be_disabled()
    for node_id, change in {"n1": "changed", "n2": "removed", "condition": "added"}.items():
        expect(card(dialog, node_id).locator(".q-card")).to_have_attribute("data-tone", change)
    expect(dialog.locator('.q-link-line[data-tone="removed"]')).to_have_count(2)
    expect(dialog.locator("del")).to_have_text(["1"])
    button(dialog, "Close").click()

    field(page, "Expression").fill("a > 1")
    save(page, flow)
    hotfix = line(sets(a=1), sets(b=2), output={"fixed": True})
    page.api.call("PATCH", f"/flows/{flow['id']}", {"flow_data": hotfix})
    button(page, "Publish").click()
    button(dialog, "Merge it into the draft").click()
    expect(button(dialog, "Publish")).to_be_enabled()
    button(dialog, "Close").click()
    live = configs(publish(page, flow))
    assert (live["n1"], live["end"]) == ({"values": {"a": 5}}, {"output": {"fixed": True}})

    choose(page, "Roll back")
    expect_standing(page, "Version 4")
    expect(card(page, "n2")).to_be_visible()
    assert published(page, flow) == hotfix

    choose(page, "Versions")
    page.get_by_role("button", name="Version 3").last.click()
    button(page, "Restore version 3").click()
    assert configs(save(page, flow)) == live
    choose(page, "Discard the draft")
    button(page, "Discard it").click()
    expect_standing(page, "Version 4")
    assert drafted(page, flow) == hotfix


def test_a_second_person_rejects_one_draft_and_approves_the_next(person):
    ann, bob = person("ann", "operator", "admin", "approver"), person("bob", "operator", "approver")
    flow = edit(ann, line(sets(a=1)))
    choose(ann, "Settings")
    ann.get_by_label("Publishing needs a second person").check()
    button(ann, "Save the settings").click()

    def ask_for(value):
        set_field(ann, "n1", "Values value 1", value)
        button(ann, "Publish").click()
        button(ann, "Ask for approval").click()
        expect(ann.get_by_role("note")).to_contain_text("Waiting for approval")
        edit(bob, flow)
        button(bob, "Review").click()
        expect(bob.locator("ins")).to_contain_text(value)

    ask_for("2")
    field(bob, "Comment").fill("Too few")
    button(bob, "Reject").click()
    expect(bob.get_by_role("note")).to_contain_text("rejected this draft: Too few")
    ask_for("3")
    button(ann, "Review").click()
    expect(ann.get_by_role("dialog")).to_contain_text("Someone else must decide")
    assert published(ann, flow) == flow["flow_data"]
    button(bob, "Approve and publish").click()
    expect_standing(bob, "Version 2")
    assert configs(published(ann, flow))["n1"] == {"values": {"a": 3}}


def test_a_rename_and_an_import_warn_and_settings_and_duplicates_change_nothing_else(person):
    page = person("olive", "operator")
    flow = page.api.save(line(sets(a=1)), name="child", is_active=False)
    page.api.save(line(node("SubFlow", flow="child")), name="parent")
    edit(page, flow)
    set_field(page, "n1", "Label", "Half-typed")
    field(page, "Flow name").fill("kid")
    page.get_by_role("link", name="All flows").click()
    expect(page.get_by_role("dialog")).to_contain_text("parent")
    button(page, "Rename the flow").click()
    expect(page).to_have_title("kid · Qadra")
    choose(page, "Settings")
    page.api.call("PATCH", f"/flows/{flow['id']}", {"run_roles": ["finance"]})
    field(page, "Description").fill("Adds one")
    button(page, "Save the settings").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    now = page.api.get(f"/flows/{flow['id']}")
    assert (now["description"], now["run_roles"], now["flow_data"]) == ("Adds one", ["finance"], flow["flow_data"])

    page.get_by_role("link", name="All flows").click()
    button(page, "More for kid").click()
    button(page, "Duplicate").click()
    expect(page.get_by_role("switch", name="kid copy is active")).not_to_be_checked()
    file = json.dumps({"name": "foreign", "flow_data": line(), "owners": ["stranger"]}).encode()
    page.locator("input[type=file]").set_input_files({"name": "a.json", "mimeType": "application/json", "buffer": file})
    expect(page.get_by_role("dialog")).to_contain_text("stranger")
