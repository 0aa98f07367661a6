import io

from PIL import Image
from playwright.sync_api import expect

from tests.browser.canvas import button, edit, expect_status, field, needs_canvas
from tests.graphs import asks, graph, line, node

pytestmark = needs_canvas

SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'


def chosen(**contents):
    return [{"name": name.replace("_", "."), "mimeType": "a/b", "buffer": each} for name, each in contents.items()]


def picture():
    Image.new("RGB", (160, 90), "teal").save(made := io.BytesIO(), "PNG")
    return made.getvalue()


def expect_drawn(place, name, width):
    expect(place.get_by_role("link", name=name).locator("img")).to_have_js_property("naturalWidth", width)


def test_several_files_go_in_and_each_is_a_download_and_only_a_bitmap_is_drawn(person):
    page, clerk = person("olive", "operator"), person("fay", "finance")
    start = node("Start", inputs=[{"name": "scans", "type": "files"}])
    ask = asks({"name": "proofs", "type": "files"}, {"name": "extra", "type": "object"}, prompt="Check {{ scans }}")
    ask["data"]["role"] = "finance"
    edit(page, page.api.save(graph("start>ask>end", start=start, ask=ask)))
    button(page, "Run").click()
    field(page, "Scans").set_input_files(chosen(photo_png=picture(), logo_svg=SVG, disguised_png=SVG))
    expect(run := page.get_by_role("dialog").get_by_role("button", name="Run")).to_have_attribute("aria-busy", "false")
    run.click()
    expect_status(page, "Paused")

    clerk.goto("/inbox/")
    expect_drawn(clerk, "photo.png", 160)
    expect(clerk.get_by_role("link", name="disguised.png").locator("img")).to_have_js_property("complete", True)
    expect_drawn(clerk, "disguised.png", 0)
    expect(clerk.get_by_role("link", name="logo.svg").locator("img")).to_have_count(0)
    clerk.get_by_label("Proofs").set_input_files(chosen(a_txt=b"a", b_txt=b"b"))
    clerk.get_by_label("Extra").fill("no object")
    button(clerk, "Send answer").click()
    expect(clerk.get_by_text("“a.txt”, “b.txt” are attached")).to_be_visible()
    clerk.get_by_label("Extra").fill('{"a": 1}')
    button(clerk, "Send answer").click()

    expect_status(page, "Completed")
    expect_drawn(page.locator(".q-json").first, "photo.png", 160)
    with page.expect_download() as download:
        page.locator(".q-json").first.get_by_role("link", name="b.txt").click()
    assert download.value.path().read_bytes() == b"b"


def test_a_chat_offers_the_files_of_a_flows_output_beside_its_answer(person):
    page = person("olive", "operator")
    output = {"answer": "Here it is.", "made": {"report": "{{ n1 }}"}}
    page.api.save(line(node("WriteFile", name="report.txt", text="{{ user_message }}"), output=output), name="Report")
    page.goto("/chat/")
    page.get_by_label("Talk to").select_option(label="Report")
    page.get_by_label("Message", exact=True).fill("March")
    page.get_by_label("Message", exact=True).press("Enter")
    with page.expect_download() as download:
        page.get_by_role("link", name="report.txt").click()
    assert download.value.path().read_text() == "March"
