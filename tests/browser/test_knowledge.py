from playwright.sync_api import expect

from tests.graphs import line, node
from tests.knowledge.uploads import pdf


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_an_operator_uploads_and_each_member_finds_what_they_may_read(person):
    operator, user = person("olive", "operator", "finance"), person("uma", "user")
    operator.goto("/knowledge/")
    files = [file("pay.pdf", pdf("Contents", "The <b>bonus</b> is paid in March")), file("scan.pdf", pdf(""))]
    operator.get_by_label("Files").set_input_files([*files, file("tool.exe", b"MZ")])
    operator.get_by_label("Roles").fill("finance")
    operator.get_by_role("button", name="Upload").click()
    expect(operator.get_by_role("status")).to_contain_text("tool.exe: cannot read .exe files")
    expect(operator.locator("li", has_text="scan.pdf")).to_contain_text("it holds no text", timeout=90_000)
    expect(operator.locator("li", has_text="pay.pdf")).to_contain_text("ready")

    operator.get_by_role("searchbox").fill("bonus")
    operator.get_by_role("searchbox").press("Enter")
    expect(operator.locator("article").first).to_contain_text("page 2")
    expect(operator.locator("article").first).to_contain_text("The <b>bonus</b> is paid in March")
    user.goto("/knowledge/?q=bonus")
    expect(user.get_by_text("Nothing found")).to_be_visible()

    operator.goto("/admin/knowledge/document/")
    operator.get_by_role("link", name="pay.pdf").click()
    operator.get_by_label("Users").fill(user.username)
    operator.get_by_role("button", name="Save", exact=True).click()
    expect(operator.get_by_text(f"finance or @{user.username}")).to_be_visible()
    user.reload()
    expect(user.locator("article").first).to_contain_text("March")

    operator.goto("/knowledge/")
    operator.on("dialog", lambda dialog: dialog.accept())
    operator.get_by_role("button", name="Delete pay.pdf").click()
    expect(operator.get_by_role("status")).to_contain_text("Deleted pay.pdf")
    user.reload()
    expect(user.get_by_text("Nothing found")).to_be_visible()


def test_a_hit_and_a_citation_open_their_document_at_that_place(person, site):
    olive, colleague = person("olive", "operator"), person("otto", "operator")
    filler = "\n".join(f"Clause {n} says nothing of any great interest." for n in range(150))
    text = f"{filler}\nA refund is paid within 14 days, at the café.\n{filler}".encode()
    for page in (colleague, olive):
        page.goto("/knowledge/")
        if page is olive:
            page.get_by_text("Add documents").click()
        page.get_by_label("Files").set_input_files([file("terms.txt", text)])
        page.get_by_label("Collection (optional)").fill("customers")
        page.get_by_label("Metadata (optional)").fill("lang=en")
        page.get_by_role("button", name="Upload").click()
        page.wait_for_load_state()
    olive.get_by_role("button", name="Replace").click()
    expect(olive.locator("li", has_text="in customers")).to_contain_text("ready", timeout=60_000)

    def opens_at_the_refund(link):
        link.click()
        expect(olive.locator("#cited")).to_contain_text("A refund is paid")
        expect(olive.locator("#cited")).to_be_in_viewport()

    olive.get_by_label("Search in").select_option("customers")
    olive.get_by_role("searchbox").fill("refunds")
    olive.get_by_role("searchbox").press("Enter")
    expect(olive.locator(".hit mark").first).to_have_text("refund")
    opens_at_the_refund(olive.locator(".hit a").first)
    expect(olive.locator("#cited mark")).to_be_in_viewport()

    site.model.replies[:] = ["Within 14 days [1]."]
    conversation = olive.api.post("/conversations", {"agent": "knowledge"})
    olive.api.post(f"/conversations/{conversation['id']}/messages", {"content": "refund"})
    olive.goto(f"/chat/{conversation['id']}/")
    olive.get_by_text("[1] terms.txt").click()
    opens_at_the_refund(olive.get_by_role("link", name="Open the document here"))

    execution = olive.api.run(
        line(node("KnowledgeLookup", query="refund", limit=1), output={"hit": "{{ n1.chunks[0] }}"})
    )
    olive.goto(f"/executions/{execution['id']}/")
    olive.locator("summary", has_text="hit").click()
    opens_at_the_refund(olive.get_by_role("link", name="Open the document here"))
