"""The Connect button, with a real provider."""

from playwright.sync_api import expect

from tests.graphs import line, node
from tests.oauth.servers import Desk


def test_an_admin_connects_at_a_provider_on_another_site_and_a_flow_then_calls_the_service(person, site, tenant):
    page = person("ada", "admin")
    with Desk() as desk:
        oauth = desk.oauth(redirect_uri := f"{site.url}/oauth/callback/{tenant}/desk/")
        # To a browser, this name is another site than Qadra's, so the cookie's SameSite applies on the way back.
        oauth["authorize_url"] = oauth["authorize_url"].replace("127.0.0.1", "localhost")
        page.api.post("/connections", {"name": "desk", "kind": "http", "url": desk.url, "oauth": oauth})
        page.goto("/admin/core/connection/")
        page.get_by_role("link", name="desk", exact=True).click()
        expect(page.locator("#oauth")).to_contain_text(redirect_uri)
        page.locator("[name=rate]").press("Enter")
        expect(page.get_by_text("was changed successfully")).to_be_visible()

        page.get_by_role("link", name="desk", exact=True).first.click()
        page.get_by_role("button", name="Connect", exact=True).click()
        page.get_by_role("button", name="Allow").click()
        expect(page.locator("#oauth")).to_contain_text(f"connected by {page.username}")
        execution = page.api.run(line(node("Http", connection="desk", url="tickets")))
        assert execution["output"]["n1"]["body"]["headers"]["Authorization"] == "Bearer [redacted]"

        page.get_by_role("button", name="Disconnect").click()
        expect(page.locator("#oauth")).to_contain_text("not connected")
