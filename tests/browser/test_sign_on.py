from playwright.sync_api import expect

from tests.api import Api
from tests.graphs import asks, line, node
from tests.installation import Installation
from tests.production.provider import Provider
from tests.services import eventually


def test_someone_signs_on_at_a_real_provider_and_every_page_works_under_the_policy(chromium, tmp_path):
    provider = Provider().start()
    provider.set_user("42", preferred_username="fay", groups=["platform", "finance"])
    with Installation.embedded(tmp_path, **provider.env) as site, chromium.new_context(base_url=site.url) as context:
        site.serve()
        # The provider's own page links to a style sheet elsewhere.
        context.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        page, refused = context.new_page(), []
        page.on("console", lambda said: "Content Security Policy" in said.text and refused.append(said.text))

        page.goto("/admin/")
        page.get_by_role("link", name="Continue with Acme ID").click()
        page.locator("input[name=sub]").fill("42")
        page.locator("input[name=sub]").press("Enter")
        expect(page.get_by_text("Workers alive")).to_be_visible()

        page.goto("/tokens/")
        page.get_by_label("What it is for").fill("laptop")
        page.get_by_role("button", name="Make a token").click()
        api = Api(page.locator("#secret").inner_text(), site.url)
        flow = api.save(line(asks(), node("Code", code="def main():\n    return 1")))

        execution = api.run(flow)
        frames = []
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
        page.goto(f"/executions/{execution['id']}/")
        eventually(lambda: page.wait_for_timeout(50) or frames)
        page.goto(f"/flows/{flow['id']}/")
        page.locator(".react-flow__node[data-id=n2]").click()
        expect(page.locator(".cm-scroller")).to_have_css("display", "flex")
        page.goto("/api/docs")
        expect(page.get_by_text("/api/flows/validate")).to_be_visible()
        for path in ("/chat/", "/knowledge/", "/inbox/", "/admin/core/auditentry/", "/admin/core/member/add/"):
            assert page.goto(path).ok
        assert refused == []

        page.locator(".account summary").click()
        page.get_by_role("button", name="Switch to acme").click()
        expect(page.get_by_text("You are now in acme.")).to_be_visible()
    provider.remove()
