"""Buttons that are pressed twice, pages that are reloaded, and forms that are out of date."""

import httpx
from playwright.sync_api import expect

from tests.browser.canvas import button, needs_canvas
from tests.graphs import line, node


def posts_of(page):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    return sent


def test_a_double_click_and_a_reload_make_one_webhook_and_show_its_secret(person):
    page = person("olive", "operator")
    flow, sent = page.api.save(line())["id"], posts_of(page)
    page.goto(f"/flows/{flow}/triggers/new-webhook/")
    page.get_by_label("Name").fill("Orders")
    # The second press comes while the first is on its way, as on a slow link.
    with page.expect_navigation():
        button(page, "Save").evaluate(
            "button => { button.click(); window.navigation.addEventListener('navigate', () => button.click()) }"
        )
    secret, url = page.locator("#secret").inner_text(), page.locator("#url").inner_text()
    assert len(sent) == 1
    page.reload()
    expect(page.locator("#secret")).to_have_text(secret)
    assert (len(sent), len(page.api.get(f"/flows/{flow}/triggers")["results"])) == (2, 1)
    assert httpx.post(url, json={}, headers={"Authorization": f"Bearer {secret}"}).status_code == 202


@needs_canvas
def test_the_canvas_sends_a_form_once_and_says_what_depends_on_a_flow(person):
    page = person("olive", "operator")
    page.api.save(line(node("SubFlow", flow="Untitled")), name="parent")
    page.goto("/flows/")
    button(page, "New flow").click()
    button(page, "Create").evaluate("button => { button.click(); button.click() }")
    page.wait_for_url("**/flows/*/")
    page.goto("/flows/")
    names = page.locator(".q-entry-main > a")
    expect(names).to_have_text(["Untitled", "parent"])
    button(page, "More for Untitled").click()
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("Flows that run it, and will fail there: 1parent")
    button(page, "Delete the flow").click()
    expect(names).to_have_text(["parent"])


@needs_canvas
def test_the_settings_of_a_page_opened_earlier_do_not_undo_who_may_start_the_flow(person):
    page = person("olive", "operator")
    path = f"/flows/{page.api.save(line())['id']}"
    page.goto(f"{path}/")
    button(page, "More").click()
    button(page, "Settings").click()
    page.api.call("PATCH", path, {"run_roles": ["finance"]})
    page.get_by_label("Offer it as a tool").uncheck()
    button(page, "Save the settings").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    saved = page.api.get(path)
    assert (saved["run_roles"], saved["is_tool"]) == (["finance"], False)
