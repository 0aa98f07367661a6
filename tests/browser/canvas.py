"""What a person does on the canvas."""

import re

import pytest
from playwright.sync_api import expect

from flows.pages.canvas import MANIFEST
from tests.browser.network import slow_link

needs_canvas = pytest.mark.skipif(not MANIFEST.exists(), reason="the canvas is not built: run `make canvas`")


def card(page, node_id):
    return page.locator(f'.react-flow__node[data-id="{node_id}"]')


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def press_until_it_leaves(page, name):
    """Press a button again and again on a slow link. Playwright waits for a page that loads, so the page does it."""
    before = page.url
    expect(button(page, name).last).to_be_visible()
    slow_link(page, 300)
    press = "[...document.querySelectorAll('button')].findLast(each => each.innerText == name)?.click()"
    page.evaluate(f"name => setInterval(() => {press}, 50)", name)
    page.wait_for_url(lambda url: url != before, wait_until="commit")


def edit(page, flow):
    """Open a saved flow, or a graph after saving it."""
    flow = flow if "id" in flow else page.api.save(flow)
    page.goto(f"/flows/{flow['id']}/")
    expect(card(page, "start")).to_be_visible()
    return flow


def watch(page, execution):
    page.goto(f"/executions/{execution['id']}/")
    return execution


def add(page, search):
    button(page, "Add a node N").click()
    page.keyboard.type(search)
    page.keyboard.press("Enter")


def set_field(page, node_id, label, text):
    card(page, node_id).click()
    field(page, label).fill(text)


def save(page, flow):
    """Save the draft without waiting for a pause, and return its graph as it is then stored."""
    page.keyboard.press("Control+s")
    expect_standing(page, re.compile(r"^(Draft saved|Version \d+)$"))
    return drafted(page, flow)


def publish(page, flow):
    """Publish the draft, and return the graph that is then published."""
    button(page, "Publish").click()
    button(page.get_by_role("dialog"), "Publish").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect_standing(page, re.compile(r"^Version \d+$"))
    return published(page, flow)


def choose(page, name):
    """Choose from the editor's menu."""
    button(page, "More").click()
    button(page, name).click()


def expect_standing(page, text):
    expect(page.locator(".q-standing")).to_have_text(text)


def drafted(page, flow):
    return page.api.get(f"/flows/{flow['id']}/draft")["flow_data"]


def published(page, flow):
    return page.api.get(f"/flows/{flow['id']}")["flow_data"]


def configs(flow_data):
    return {node["id"]: node["data"] for node in flow_data["nodes"]}


def routes(flow_data):
    return {(edge["source"], edge.get("sourceHandle"), edge["target"]) for edge in flow_data["edges"]}


def expect_status(page, status):
    expect(page.locator(".q-bar .badge").first).to_have_text(status)


def expect_node(page, node_id, status):
    expect(card(page, node_id).locator(".q-card")).to_have_attribute("data-tone", status)
