from playwright.sync_api import expect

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
