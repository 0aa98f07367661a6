import httpx
from playwright.sync_api import expect

from tests.graphs import line


def test_an_operator_adds_mends_pauses_and_deletes_a_schedule(person):
    page = person("olive", "operator")
    page.goto(f"/flows/{page.api.save(line())['id']}/triggers/")
    page.get_by_role("link", name="Add a schedule").click()
    page.get_by_label("Name").fill("<b>Mornings</b>")
    page.get_by_label("Schedule").fill("30 25 1 1 *")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Schedule")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Schedule").fill("30 9 1 1 *")
    page.get_by_role("button", name="Save").click()

    card = page.get_by_role("article", name="<b>Mornings</b>")
    expect(card.get_by_role("listitem").first).to_contain_text("09:30 JST")
    card.get_by_role("link", name="Edit").click()
    page.get_by_label("Time zone").fill("Asia/Kolkata")
    page.get_by_role("button", name="Save").click()
    expect(card.get_by_role("listitem").first).to_contain_text("09:30 IST")
    card.get_by_role("button", name="Pause").click()
    expect(card.get_by_role("button", name="Resume")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.accept())
    card.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No triggers yet")).to_be_visible()


def test_a_webhooks_secret_is_shown_once_and_its_last_result_links_to_the_execution(person):
    page = person("olive", "operator")
    page.goto(f"/flows/{page.api.save(line())['id']}/triggers/")
    page.get_by_role("link", name="Add a webhook").click()
    page.get_by_label("Name").fill("Orders")
    page.get_by_label("Input").fill('{"order": "{{ body.id }}"}')
    page.get_by_role("button", name="Save").click()
    secret, url = page.locator("#secret").inner_text(), page.locator("#url").inner_text()
    page.get_by_role("link", name="Done").click()
    page.get_by_role("link", name="Edit").click()
    assert secret not in page.content()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")

    execution = httpx.post(url, json={"id": 7}, headers={"Authorization": f"Bearer {secret}"}).json()["execution_id"]
    assert page.api.rested({"id": execution})["input"] == {"order": 7}
    page.reload()
    expect(page.get_by_role("link", name="See the execution")).to_have_attribute("href", f"/executions/{execution}/")
