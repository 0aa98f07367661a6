import json
import re

from playwright.sync_api import expect

from tests.browser.canvas import (
    button,
    card,
    choose,
    edit,
    expect_node,
    expect_status,
    field,
    needs_canvas,
    press_until_it_leaves,
    set_field,
    watch,
)
from tests.browser.network import slow_link
from tests.graphs import asks, graph, line, node, sets, when
from tests.triggers.conftest import add

pytestmark = needs_canvas


def confirm(page, name):
    button(page.get_by_role("dialog"), name).click()


def test_a_failure_is_retried_on_the_fixed_flow_and_its_model_call_is_paid_for_once(person):
    page, think = person("olive", "operator"), node("LLM", prompt="Hi", model="openai-chat:gpt-4o")
    flow = page.api.save(line(think, sets(said="{{ typo }}")))
    watch(page, page.api.run(flow))
    expect(field(page, "Cost by node")).to_contain_text("$0.0000975")
    page.api.call("PATCH", f"/flows/{flow['id']}", {"flow_data": line(think, sets(said="{{ n1 }}"))})
    button(page, "Retry").click()
    page.get_by_text("Use the flow as it is now").click()
    confirm(page, "Retry")
    expect_status(page, "Completed")
    expect(field(page, "Execution")).to_contain_text("It took over 2 steps")
    page.get_by_role("link", name="another execution").click()
    expect(field(page, "Retries and forks")).to_contain_text("completed")
    edit(page, flow)
    choose(page, "Cost")
    expect(page.get_by_role("dialog")).to_contain_text("Executions2Tokens11 in, 7 outCost$0.0000975")


def test_an_execution_is_forked_from_the_timeline_and_kept_as_a_test(person):
    page = person("olive", "operator")
    flow = page.api.save(graph("start>large large:true>end_yes large:false>end_no", large=when("amount > 1000")))
    done = watch(page, page.api.run(flow, {"amount": 1500}))
    field(page, "Timeline").fill("0")
    button(page, "Fork").click()
    page.get_by_role("textbox", name="State").fill(json.dumps({"amount": 5}))
    confirm(page, "Fork")
    expect_node(page, "end_no", "completed")
    expect(field(page, "Execution")).to_contain_text("Edited: amount")
    expect(field(page, "State at the fork")).to_have_text(re.compile(r"amount\W*5$"))

    watch(page, done)
    button(page, "Save as test").click()
    field(page, "Name").fill("A large one")
    confirm(page, "Save the test")
    expect(page.get_by_text("It is under Tests")).to_be_visible()
    edit(page, flow)
    set_field(page, "large", "Expression", "amount > 2000")
    choose(page, "Tests")
    confirm(page, "Run the tests")
    expect(page.get_by_role("dialog")).to_contain_text('Node "large" took "false", but in the case it took "true"')
    button(page, "Delete A large one").click()
    button(page, "Delete the test").click()
    expect(page.get_by_text("There are none yet")).to_be_visible()

    watch(page, page.api.run(page.api.save(line(output={"note": "Paid at {{ qadra.now }}"}))))
    button(page, "Save as test").click()
    confirm(page, "Save the test")
    expect(page.get_by_role("dialog")).to_contain_text("This test ignores output.note.")


def test_fork_pressed_again_and_again_on_a_slow_link_makes_one_fork(person):
    page = person("olive", "operator")
    done = watch(page, page.api.run(line(sets(a=1))))
    button(page, "Fork").click()
    expect(page.get_by_role("textbox", name="State")).to_be_visible()
    slow_link(page)
    confirm(page, "Fork")
    for _ in range(2):
        page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_visible()
    press_until_it_leaves(page, "Fork")
    assert len(page.api.read(done)["derived"]) == 1


def test_a_retry_link_offers_a_retry_or_says_why_not_and_never_acts(person):
    page = person("olive", "operator")
    flow = page.api.save(line(node("SubFlow", flow=line(sets(x="{{ typo }}")))), title="Order {{ order }}")
    failed = page.api.run(flow, {"order": 7})
    [child] = page.api.get(f"/flows/executions?parent={failed['id']}")["results"]
    page.goto(f"/executions/{child['id']}/?retry")
    page.get_by_role("link", name="Open that execution").click()
    expect(page.get_by_role("dialog")).to_contain_text("Retry from the failed node")
    expect(page).to_have_title(f"Order 7 · {flow['name']} · Qadra")
    assert not page.api.read(failed)["derived"]

    page.api.call("PATCH", f"/flows/{flow['id']}", {"flow_data": line(node("SubFlow", flow=line(sets(x=1))))})
    retry = page.api.post(f"/flows/executions/{failed['id']}/retry?wait=60", {"latest": True})
    confirm(page, "Retry")
    expect(page.get_by_role("link", name="Open the retry")).to_have_attribute("href", f"/executions/{retry['id']}/")
    page.goto(f"/executions/{retry['id']}/?retry")
    expect(page.get_by_role("dialog")).to_contain_text("this one is completed")


def test_an_item_is_named_by_its_index_and_says_who_cancelled_it(person):
    page = person("olive", "operator")
    paused = page.api.run(line(node("Map", items="{{ [1, 2] }}", flow=line(asks()))))
    page.api.cancel(watch(page, paused))
    expect(field(page, "Execution")).to_contain_text(f"Cancelled by{page.username}")
    card(page, "n1").click()
    expect(field(page, "Items").get_by_role("link")).to_have_text(["Item 0", "Item 1"])
    page.get_by_role("link", name="Item 0").click()
    expect(field(page, "Execution")).to_contain_text(f"Cancelled by{page.username}, through its parent")


def test_an_execution_leads_to_its_trigger_and_a_child_says_that_its_parent_s_failure_cancelled_it(person):
    page = person("olive", "operator")
    hook = add(page.api, line(node("Map", items="{{ [1, 2] }}", flow=line(asks()))), name="orders")
    fired = page.request.post(
        hook["url"],
        data="{}",
        headers={"Authorization": f"Bearer {hook['secret']}", "Content-Type": "application/json"},
    ).json()
    paused = page.api.rested({"id": fired["execution_id"]})
    first, second = page.api.get(f"/flows/executions?parent={paused['id']}")["results"]
    page.api.cancel(first)
    assert page.api.rested(paused)["status"] == "failed"
    watch(page, second)
    expect(field(page, "Execution")).to_contain_text("Cancelled byA failure in its parent")
    page.get_by_role("link", name="orders").click()
    expect(page).to_have_url(f"/triggers/{hook['id']}/")
