from playwright.sync_api import expect

from tests.graphs import asks, line


def test_an_operator_answers_one_execution_and_cancels_another(person):
    page = person("olive", "operator")
    answered, cancelled = (page.api.run(page.api.save(line(asks("note")), name=name)) for name in ("first", "second"))

    page.goto("/admin/flows/execution/")
    page.get_by_role("row", name="first").get_by_role("checkbox").check()
    page.get_by_label("Action:").select_option("answer")
    page.get_by_role("button", name="Go").click()
    page.get_by_label("Note").fill("fine")
    page.get_by_role("button", name="Send answer").click()
    page.locator("#result_list").get_by_role("link", name="second").click()
    page.get_by_role("button", name="Cancel execution").click()

    expect(page.locator(".badge")).to_have_text("cancelled")
    assert [page.api.rested(each)["status"] for each in (answered, cancelled)] == ["completed", "cancelled"]
