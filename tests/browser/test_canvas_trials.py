import httpx
from playwright.sync_api import expect

from tests.browser.canvas import button, card, edit, field, needs_canvas, publish, save
from tests.graphs import graph, node
from tests.standins.base import Reply
from tests.standins.service import Service

pytestmark = needs_canvas

ORDER = {"items": [{"sku": "TEA-1"}], "customer": "Ann"}


def test_a_draft_is_broken_while_its_webhook_works_and_is_mended_by_trying_the_node(person, site, tenant):
    page = person("olive", "operator")
    with Service() as shop:
        site.quick_json("connection", "add", "shop", shop.url, "--tenant", tenant)
        drawn = graph(
            "start>http>notify>end",
            start=node("Start", inputs=[{"name": name, "type": "number"} for name in ("total_tax", "total")]),
            http=node("Http", connection="shop", url="/order"),
            notify=node("Http", connection="shop", method="POST", url="/notify", body="An order"),
        )
        flow = page.api.save(drawn)
        mapping = {"total": "{{ body.total }}", "total_tax": 2}
        hook = page.api.post(f"/flows/{flow['id']}/triggers", {"name": "Orders", "kind": "webhook", "input": mapping})
        shop.replies["/order"] = [Reply(ORDER) for _ in range(3)]

        def order(total):
            """What the shop is told after a call of the webhook."""
            headers = {"Authorization": f"Bearer {hook['secret']}"}
            reply = httpx.post(f"{site.url}/hooks/{hook['id']}", json={"total": total}, headers=headers)
            assert reply.status_code == 202
            assert page.api.rested({"id": reply.json()["execution_id"]})["status"] == "completed"
            return shop.calls("/notify")[-1].body.decode()

        assert order(10) == "An order"
        edit(page, flow)
        card(page, "notify").click()
        body, trial = field(page, "Body"), page.get_by_role("region", name="Try this node")
        body.fill("Due: {{ total")
        expect(page.get_by_role("listbox", name="Variables")).to_contain_text("total_tax")
        body.press("Tab")
        expect(body).to_have_value("Due: {{ total")
        save(page, flow)
        assert order(20) == "An order"
        button(page, "Try").click()
        expect(trial.get_by_role("alert")).to_contain_text("bad template syntax")

        body.fill("Due: {{ total }} for {{ http.body.itms }}")
        expect(body).to_have_accessible_description('"http.body.itms" is not set; did you mean "items"?')
        button(page, "Try").click()
        expect(trial.get_by_role("alert")).to_contain_text('did you mean "items"?')

        body.fill("Due: {{ total }} for {{ http.body.it")
        for key in ("Tab", "ArrowDown", "Enter", "ArrowDown", "Enter"):
            body.press(key)
        expect(body).to_have_value("Due: {{ total }} for {{ http.body.items[0].sku }}")
        expect(body).to_have_accessible_description("Due: 10 for TEA-1")
        button(page, "Try").click()
        expect(trial).to_contain_text(f"POST {shop.url}/notify")
        expect(trial).to_contain_text("Due: 10 for TEA-1")
        assert len(shop.calls("/notify")) == 2
        button(page, "Send for real").click()
        expect(trial).to_contain_text("Completed")
        assert shop.calls("/notify")[-1].body == b"Due: 10 for TEA-1"

        publish(page, flow)
        assert order(30) == "Due: 30 for TEA-1"
        assert len(page.api.get("/flows/executions")["results"]) == 3
