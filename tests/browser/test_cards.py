"""One card, on each page that shows it, over a slow link."""

import pytest
from playwright.sync_api import expect

from tests.browser.canvas import button, card, field, needs_canvas, watch
from tests.browser.network import slow_link
from tests.browser.test_chat import send
from tests.graphs import asks, graph, line, node

pytestmark = needs_canvas

PAY = {"name": "pay", "type": "boolean", "label": "Pay it?"}


def three(each):
    return line(node("Map", items="[1, 2, 3]", concurrency=3, flow=each))


def sign_off(**options):
    return graph("start>sign:approved>end", sign=node("Approval", message="Pay it?", **options))


def middle(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def boxes(page):
    return [each.bounding_box() for each in page.locator("[data-card]").all()]


def sign_in_again(page):
    page.locator("[name=username]").fill(page.username)
    page.locator("[name=password]").fill(page.password)
    page.locator("[name=password]").press("Enter")


@pytest.mark.parametrize("place", ["canvas", "inbox", "chat"])
def test_a_second_click_settles_nothing_more_and_no_card_moves(person, site, tenant, place):
    page = person("april", "approver", "operator", height=1200)
    olive = site.member(f"olive.{tenant}", "operator", "approver", tenant=tenant)
    if place == "chat":  # whose owner may approve nothing that they ask for
        prompt = asks({"name": "note", "required": False}, prompt="Go on?", role="approver")
        flow = page.api.save(three(line(prompt)))
        page.goto(f"/chat/{page.api.post('/conversations', {'flow_id': flow['id']})['id']}/")
        send(page, "Go")
    else:
        execution = olive.run(three(sign_off()))
        page.goto("/inbox/" if place == "inbox" else f"/executions/{execution['id']}/")
    buttons = button(page, "Send answer" if place == "chat" else "Approve")
    expect(buttons).to_have_count(3)
    expect(page.locator(".working")).to_have_count(0)
    slow_link(page, 300)

    point, before = middle(buttons.nth(1)), boxes(page)
    for _ in range(3):
        page.mouse.click(*point)
        page.wait_for_timeout(450)
    expect(buttons).to_have_count(2)
    waiting = {each["wait_id"]: each for each in page.api.get("/flows/questions")["results"]}
    assert (len(waiting), boxes(page)) == (2, before)

    first = waiting[page.locator("[data-card]").first.get_attribute("data-card")]
    if place == "chat":
        olive.answer({"id": first["execution_id"]}, wait=0)
    else:
        abe = site.member(f"abe.{tenant}", "approver", tenant=tenant)
        abe.post(f"/approvals/{first['wait_id']}/approve", {"comment": "Checked.\n" * 20}, expect=200)
    expect(buttons).to_have_count(1)
    assert boxes(page) == before


def test_a_button_that_arrives_under_the_pointer_takes_no_press(person, site, tenant):
    page = person("april", "approver")
    site.member(f"olive.{tenant}", "operator", tenant=tenant).run(three(sign_off()))
    page.goto("/inbox/")
    point = middle(button(page, "Approve").first)
    page.mouse.move(*point)
    page.locator("article").first.evaluate("article => article.remove()")
    assert middle(button(page, "Approve").first) == pytest.approx(point)
    page.mouse.click(*point)
    expect(page.locator(".held")).to_have_count(0)
    assert len(page.api.get("/flows/questions")["results"]) == 3


def test_a_partial_approval_shows_on_an_open_page_and_leaves_the_comment(person, site, tenant):
    page = person("april", "approver")
    abe = site.member(f"abe.{tenant}", "approver", tenant=tenant)
    execution = watch(page, site.member(f"olive.{tenant}", "operator", tenant=tenant).run(sign_off(approvals=2)))
    slow_link(page, 300)
    page.get_by_label("Comment").fill("I agree")
    abe.post(f"/approvals/{execution['waiting'][0]['wait_id']}/approve", {"comment": "It matches"}, expect=200)
    expect(page.locator(".ask-record")).to_contain_text("1 of 2 approved")
    expect(page.locator(".ask-record")).to_contain_text("It matches")
    card(page, "sign").click()
    button(field(page, "Node"), "Approve").click()
    expect(page.locator(".ask-record blockquote")).to_have_text(["It matches", "I agree"])
    expect(page.locator(".ask-outcome")).to_contain_text("went on and completed")


@pytest.mark.parametrize("has_script", [True, False])
def test_a_double_tap_says_that_the_answer_was_sent(person, has_script):
    page = person("olive", "operator", java_script_enabled=has_script)
    execution = page.api.run(line(asks(PAY)))
    page.goto("/inbox/")
    page.get_by_label("Yes").check()
    point = middle(button(page, "Send answer"))
    slow_link(page)
    for _ in range(2):
        page.mouse.click(*point)
        page.wait_for_timeout(450)
    expect(page.get_by_text("Your answer was sent").first).to_be_visible()
    expect(page.get_by_text("not sent")).to_have_count(0)
    assert page.api.rested(execution)["state"] == {"pay": True}


def test_whoever_answers_second_sees_who_answered_what_and_their_own_words(person, site, tenant):
    page, otto = person("olive", "operator"), site.member(f"otto.{tenant}", "operator", tenant=tenant)
    execution = watch(page, page.api.run(line(asks(PAY))))
    inbox = page.context.new_page()
    inbox.route("**/cards/*", lambda route: route.abort())  # so that it learns nothing before it sends
    inbox.goto("/inbox/")
    for each in (page, inbox):
        slow_link(each, 300)
        each.get_by_label("Yes").check()
    otto.answer(execution, {"pay": False})
    button(inbox, "Send answer").click()
    for each in (page, inbox):
        expect(each.locator(".ask-record")).to_contain_text(f"Answered by otto.{tenant}")
        expect(each.locator(".ask-record dl > *")).to_have_text(["Pay it?", "No"])
        expect(each.locator(".ask-unsent dl > *")).to_have_text(["Pay it?", "Yes"])


def test_what_was_typed_outlasts_the_session_for_the_same_person_only(person):
    page = person("olive", "operator")
    lines = {"name": "lines", "type": "array", "items": {"fields": [{"name": "item"}]}}
    execution = watch(page, page.api.run(line(asks(PAY, "note", lines), asks("reason"))))
    page.get_by_label("Yes").check()
    page.get_by_label("Note").fill("A long thought")
    page.get_by_label("Item, row 1").fill("Tea")
    button(page, "Add a row").click()
    page.get_by_label("Item, row 2").fill("Cake")
    page.context.clear_cookies(name="sessionid")
    slow_link(page, 100)
    button(page, "Send answer").click()
    page.get_by_role("link", name="Sign in").click()
    sign_in_again(page)
    expect(page.get_by_label("Item, row 2")).to_have_value("Cake")
    button(page, "Send answer").click()

    page.get_by_label("Reason").fill("A secret")
    typed = {"pay": True, "note": "A long thought", "lines": [{"item": "Tea"}, {"item": "Cake"}]}
    assert page.api.read(execution)["state"] == typed
    page.context.add_cookies(person("otto", "operator").context.cookies())
    expect(page.locator(".account-name")).to_contain_text("otto")
    expect(page.get_by_label("Reason")).to_have_value("")
    assert page.evaluate("sessionStorage.length") == 0


def test_a_comment_is_sent_after_signing_in_again_in_another_tab(person, site, tenant):
    page = person("april", "approver")
    site.member(f"olive.{tenant}", "operator", tenant=tenant).run(sign_off())
    page.goto("/inbox/")
    page.get_by_label("Comment").fill("Fine")
    page.context.clear_cookies()
    other = page.context.new_page()
    other.username, other.password = page.username, page.password
    other.goto("/login/?next=/health/live")
    sign_in_again(other)
    other.wait_for_url("**/health/live")
    slow_link(page, 300)
    button(page, "Approve").click()
    expect(page.locator(".ask-record blockquote")).to_have_text("Fine")
