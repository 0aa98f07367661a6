from playwright.sync_api import expect

from tests.browser.canvas import button, card, edit, field, needs_canvas, save
from tests.browser.test_chat import send
from tests.graphs import line, node
from tests.installation import Installation
from tests.standins.model import ModelServer


def sign_in(chromium, site, name, password):
    page = chromium.new_context(base_url=site.url).new_page()
    page.goto("/login/?next=/chat/")
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(password)
    page.locator("[name=password]").press("Enter")
    return page


@needs_canvas
def test_a_new_installation_gets_to_a_models_reply_with_no_restart(chromium, tmp_path):
    with ModelServer() as server, Installation.embedded(tmp_path, QADRA_HTTP_ALLOW="") as site:
        password = site.serve().log.read_text().partition("  password: ")[2].split()[0]
        member = sign_in(chromium, site, "uma", site.quick_json("user", "add", "uma", "--role", "user")["password"])
        expect(member.get_by_role("status")).to_contain_text("Ask an admin to add one")

        page = sign_in(chromium, site, "admin", password)
        page.api = site.member()
        flow = edit(page, line(node("LLM", prompt="Hi")))
        button(page, "Run").click()
        expect(page.get_by_role("dialog").get_by_role("link", name="Add a model")).to_be_visible()
        page.goto("/chat/")
        page.get_by_role("link", name="Add a model").click()
        page.get_by_label("Name:").fill("own")
        page.get_by_label("Provider:").select_option("anthropic")
        page.get_by_label("URL:").fill(server.url)
        page.get_by_label("Key:").fill("a-key-0123456789")
        page.get_by_label("Models:").fill("small\nlarge")
        button(page, "Save").click()
        button(page, "Test own").click()
        expect(page.locator(".messagelist")).to_contain_text("own:small answered")

        member.reload()
        expect(member.get_by_text("No model")).to_have_count(0)
        server.replies = ["Hello from the new model."]
        send(member, "Hello")
        expect(member.get_by_role("article", name="Reply")).to_contain_text("Hello from the new model.")
        assert server.requests[-1].headers["X-Api-Key"] == "a-key-0123456789"

        edit(page, flow)
        card(page, "n1").click()
        expect(page.locator('datalist option[value^="own:"]')).to_have_count(2)
        field(page, "Model").fill("own:large")
        assert save(page, flow)["nodes"][1]["data"]["model"] == "own:large"
        for each in member, page:
            each.context.close()
