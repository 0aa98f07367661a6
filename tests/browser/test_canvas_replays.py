import json

from playwright.sync_api import expect

from tests.browser.canvas import button, edit, expect_node, expect_status, field, needs_canvas, set_field, watch
from tests.graphs import graph, line, node, sets, when

pytestmark = needs_canvas


def confirm(page, name):
    button(page.get_by_role("dialog"), name).click()


def choose(page, name):
    button(page, "More").click()
    button(page, name).click()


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
