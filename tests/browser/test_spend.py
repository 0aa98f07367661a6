from playwright.sync_api import expect

from tests.graphs import line, node


def test_an_admin_goes_from_a_waiting_step_to_its_budget_and_raises_it(person):
    page = person("ada", "admin")
    page.api.post("/budgets", {"usd": 0})
    execution = page.api.run(line(node("LLM", prompt="Hi", model="openai-chat:gpt-4o")))
    page.goto(f"/executions/{execution['id']}/")
    expect(page.get_by_text("Needs budget")).to_be_visible()
    card = page.get_by_role("region", name="Waiting for a budget")
    expect(card.get_by_role("button")).to_have_count(0)
    card.get_by_role("link", name="Change the budget").click()
    page.get_by_role("link", name="Change the budget of the whole tenant").click()
    page.get_by_label("US dollars a month").fill("5")
    page.get_by_role("button", name="Save", exact=True).click()
    page.api.until(execution, lambda now: now["status"] == "completed")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/spend/")
    expect(page.locator("#by-model")).to_contain_text("gpt-4o")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
