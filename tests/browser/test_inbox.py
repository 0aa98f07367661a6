from playwright.sync_api import expect

from tests.browser.network import slow_link
from tests.graphs import asks, line
from tests.pages.test_inbox_lists import signs


def test_an_approver_answers_on_a_phone_with_no_script(site, tenant, person):
    fields = [{"name": "ok", "type": "boolean", "label": "Pay it?"}, {"name": "extra", "type": "object"}, "note"]
    operator = site.member(f"olive.{tenant}", "operator", tenant=tenant)
    execution = operator.run(line(asks(*fields, prompt="x" * 300, role="approver")))
    page = person("april", "approver", width=360, height=700, java_script_enabled=False)

    page.goto("/inbox/")
    expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("group", name="Pay it?").get_by_label("No").check()
    page.get_by_label("Note").fill("too dear\nask again")
    page.get_by_label("Extra").fill("{")
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_text("not valid JSON")).to_be_visible()
    page.get_by_label("Extra").fill("{}")
    page.get_by_role("button", name="Send answer").click()

    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert operator.rested(execution)["state"] == {"ok": False, "extra": {}, "note": "too dear\nask again"}


def test_an_approver_works_through_a_list_and_a_double_click_decides_each_once(site, tenant, person):
    operator = site.member(f"olive.{tenant}", "operator", tenant=tenant)
    flow = operator.save(signs("Pay invoice {{ n }}?"))
    for number in range(5):
        operator.run(flow, {"n": number})
    page = person("april", "approver")

    page.goto("/inbox/")
    page.get_by_label("Order").select_option("Oldest first")
    page.wait_for_url("**/inbox/?order=oldest")
    page.locator(".inbox-title").first.click()
    page.get_by_label("Comment").fill("Paid twice")
    page.reload()
    expect(page.get_by_label("Comment")).to_have_value("Paid twice")
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Done", exact=True)).to_be_visible()

    page.get_by_label("Choose every approval").check()
    page.get_by_label("Choose Pay invoice 4?").uncheck()
    page.get_by_role("button", name="Review 3").click()
    expect(page.get_by_role("article")).to_have_count(3)
    with page.expect_navigation():
        page.get_by_label("Include this one").first.press("Enter")  # which must not press Approve
    slow_link(page)
    page.get_by_role("button", name="Approve these").dblclick()
    expect(page.get_by_role("heading", name="You approved 3", exact=True)).to_be_visible()

    page.get_by_role("link", name="Back to the inbox").click()
    expect(page.get_by_role("article")).to_contain_text("Pay invoice 4?")
    page.get_by_role("link", name="Decided").click()
    expect(page.get_by_text("4 decided by you")).to_be_visible()


def test_a_tab_that_a_link_has_left_behind_asks_before_it_acts_in_the_wrong_tenant(site, tenant, person):
    page, north = person("april", "approver"), f"{tenant}n"
    site.member(page.username, "approver", tenant=north)
    execution = site.member(f"nora.{tenant}", "operator", tenant=north).run(signs("Pay Acme?"))
    page.goto("/tokens/")
    page.get_by_label("What it is for").fill("Reports")

    linked = page.context.new_page()
    linked.goto(f"/inbox/{execution['waiting'][0]['wait_id']}/")
    expect(linked.get_by_text(f"You are now in {north}")).to_be_visible()
    expect(page.get_by_role("dialog")).to_contain_text(f"You have moved to {north}")
    page.get_by_role("button", name=f"Go on in {tenant}").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_label("What it is for")).to_have_value("Reports")
    assert page.request.get("/api/me").json()["tenant"] == tenant
    expect(linked.get_by_role("dialog")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched(person):
    page = person("ada", "admin", color_scheme="dark")
    page.goto("/inbox/")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.get_by_role("link", name="Admin").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.locator(".account summary").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Qadra")).to_be_visible()
