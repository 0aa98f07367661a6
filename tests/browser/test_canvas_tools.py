"""Picking among the many tools of an OpenAPI connection."""

import json

from playwright.sync_api import expect

from tests.browser.canvas import card, configs, edit, field, save
from tests.graphs import line, node
from tests.openapi.conftest import openapi, operation, parameter


def test_a_search_finds_one_operation_among_a_thousand(person):
    page = person("ada", "admin")
    paths = {f"/things/{n}": {"get": operation(f"thing{n}")} for n in range(1200)}
    paths["/orders/{id}"] = {"post": operation("giveBack", parameter("note"), summary="Refund an order")}
    options = {"spec": json.dumps(openapi(paths))}
    page.api.post(
        "/connections", {"name": "shop", "kind": "openapi", "url": "https://shop.example", "options": options}
    )
    flow = edit(page, line(node("Tool", tool="shop__thing7"), node("Agent", prompt="Help.", instructions="Be kind.")))

    card(page, "n1").click()
    field(page, "Search the tools").fill("REFUND shop__")
    expect(field(page, "Tool").locator("option")).to_have_text(["Not set", "shop__giveBack", "shop__thing7"])
    field(page, "Tool").select_option(label="shop__giveBack")
    expect(field(page, "Node")).to_contain_text("It takes id (required), note.")

    card(page, "n2").click()
    field(page, "Search the tools").fill("/orders")
    expect(field(page, "Tools")).to_contain_text("(1 found)")
    field(page, "Tools").select_option("shop__giveBack")
    saved = configs(save(page, flow))
    assert (saved["n1"]["tool"], saved["n2"]["tools"]) == ("shop__giveBack", ["shop__giveBack"])
