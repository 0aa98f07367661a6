from threading import Event

from playwright.sync_api import expect

from tests.agents.chats import breaks_after
from tests.graphs import asks, graph, line, node

REFUND = graph(
    "start>ask>end",
    start=node("Start", inputs=[{"name": "order", "type": "integer"}]),
    ask=asks({"name": "account"}, {"name": "split", "type": "array"}, prompt="Where does order {{ order }} go?"),
    end=node("End", output={"answer": "Order {{ order }} is refunded to {{ account }}."}),
)


def send(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.get_by_label("Message", exact=True).press("Enter")


def test_a_message_starts_a_flow_whose_question_is_answered_in_the_chat(site, person):
    page = person("olive", "operator")
    page.api.save(REFUND, name="Refund")
    site.model.replies[:] = [[("refund", {"order": 7})], "It needs **an account**."]
    page.goto("/chat/")
    send(page, "Refund order 7 <b>now</b>")
    reply = page.get_by_role("article", name="Reply")
    expect(reply.locator("strong")).to_have_text("an account")
    expect(page.get_by_role("article", name="You")).to_have_text("Refund order 7 <b>now</b>")
    expect(reply).to_contain_text("Where does order 7 go?")

    reply.get_by_label("Account").fill("NL01")
    reply.get_by_label("Split").fill("[1,]")
    reply.get_by_role("button", name="Send answer").click()
    expect(reply.locator(".errorlist")).to_be_visible()
    expect(reply.get_by_label("Account")).to_have_value("NL01")
    reply.get_by_label("Split").fill("[1]")
    reply.get_by_role("button", name="Send answer").click()
    expect(reply).to_contain_text("Order 7 is refunded to NL01.")

    page.reload()
    expect(reply.locator(".badge").first).to_have_text("completed")
    expect(page.get_by_role("navigation", name="Your conversations")).to_contain_text("Refund order 7")


def test_an_agent_is_picked_and_shows_its_table(site, person):
    page = person("uma", "user")
    site.model.replies[:] = ["SELECT '<i>kettle</i>' AS product, 3 AS sold", "Kettles sell best."]
    page.goto("/chat/")
    page.get_by_label("Talk to").select_option(label="Data")
    expect(page.get_by_label("Database")).to_have_value("demo")
    send(page, "What sells best?")
    expect(page.get_by_role("cell")).to_have_text(["<i>kettle</i>", "3"])
    expect(page.get_by_role("heading", level=1)).to_have_text("With the data agent, on demo")


def test_a_request_and_then_the_rest_of_the_reply_appear_in_place(site, person):
    page, approver = person("ada", "admin"), person("april", "approver")
    page.goto("/admin/agents/agent/add/")
    page.get_by_label("Name:").fill("support")
    page.get_by_label("Instructions").fill("Help the customer.")
    page.get_by_label("demo_refund").check()
    page.get_by_role("button", name="Save", exact=True).click()
    site.model.replies[:] = [[("demo_refund", {"order_id": 14, "reason": "The teapot broke."})], "It is refunded."]
    page.goto("/chat/")
    page.locator("[name=partner]").select_option("agent:support")
    send(page, "Refund order 14")
    reply = page.get_by_role("article", name="Reply")
    expect(reply).to_contain_text("Refund order 14 of the demo shop in full.")

    approver.goto("/inbox/")
    expect(approver.get_by_text("The teapot broke.")).to_be_visible()
    approver.get_by_role("button", name="Approve").click()
    expect(reply).to_contain_text("It is refunded.")
    expect(reply.locator(".badge")).to_have_text("Succeeded")


def test_no_text_is_lost_to_a_slow_link_a_failure_a_stop_or_a_reload(site, person):
    page, hold, held = person("uma", "user"), Event(), []
    site.model.replies[:] = [breaks_after("Half a"), breaks_after("Nearly", hold=hold), "All of it."]
    box, problem = page.get_by_label("Message", exact=True), page.locator(".composer [role=alert]")
    reply = page.get_by_role("article", name="Reply").last
    page.goto("/chat/")
    page.route("**/messages", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"), times=1)
    send(page, "First")
    expect(problem).to_have_text("Qadra could not answer (status 502). Try again in a moment.")
    page.route("**/messages", lambda route: route.abort(), times=1)
    box.press("Enter")
    expect(problem).to_contain_text("Qadra cannot be reached")
    expect(box).to_have_value("First")

    page.route("**/messages", lambda route: held.append(route), times=1)
    with page.expect_request("**/messages"):
        box.press("Enter")
    box.press_sequentially("Second")
    held.pop().continue_()
    expect(reply.locator(".failure")).to_be_visible()
    page.reload()
    expect(box).to_have_value("Second")
    expect(reply).to_contain_text("Half a")

    reply.get_by_role("button", name="Retry").dblclick()
    expect(reply).to_contain_text("Nearly")
    reply.get_by_role("button", name="Stop").click()
    expect(reply).to_contain_text("Nearly Stopped.", use_inner_text=True)
    hold.set()
    reply.get_by_role("button", name="Retry").click()
    expect(reply).to_have_text("All of it.")
    expect(page.get_by_role("article", name="You")).to_have_text(["First"] * 3)

    page.get_by_role("link", name="New chat").click()
    expect(box).to_have_value("")
    page.context.clear_cookies()
    send(page, "A secret")
    expect(problem).to_contain_text("You are signed out")
    expect(box).to_have_value("A secret")
    page.context.add_cookies(person("otto", "user").context.cookies())
    page.reload()
    expect(box).to_have_value("")
    assert page.evaluate("sessionStorage.length") == 0


def test_a_typed_message_answers_a_pinned_flow_and_the_inbox_count_follows(person):
    page = person("olive", "operator")
    questions = asks("colour", prompt="Which colour for the {{ user_message }}?", label="Ask"), asks("width", "height")
    page.api.save(line(*questions, output={"answer": "{{ colour }}, {{ width }} wide"}), name="Paint")
    reply, count = page.get_by_role("article", name="Reply"), page.locator(".topbar-count")
    page.goto("/chat/")
    page.get_by_label("Talk to").select_option(label="Paint")
    send(page, "door")
    expect(page.get_by_text("Your message will answer the question above.")).to_be_visible()
    expect(count).to_have_text("1")
    page.route("**/messages", lambda route: (route.fetch(), route.abort()), times=1)  # only the response is lost
    send(page, "Red")
    reply.get_by_label("Width").fill("80")
    page.get_by_label("Message", exact=True).press("Enter")
    expect(page.locator(".composer [role=alert]")).to_contain_text("This question has been answered")

    send(page, "80 by 200")
    expect(page.locator(".composer [role=alert]")).to_contain_text("The flow has not finished")
    reply.get_by_label("Height").fill("200")
    reply.get_by_role("button", name="Send answer").click()
    expect(reply.locator(".written")).to_have_text("Red, 80 wide")
    expect(reply).to_contain_text("Which colour for the door?")
    expect(count).to_have_count(0)
