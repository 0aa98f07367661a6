"""What a card shows to whom, and what its form does the second time."""

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.approvals.test_nodes import sign_off
from tests.graphs import asks, graph, line, node
from tests.pages.conftest import visit

PAY = {"name": "pay", "type": "boolean", "label": "Pay it?"}


def url_of(execution):
    return f"/inbox/{execution['waiting'][0]['wait_id']}/"


def test_an_answer_is_shown_to_its_giver_and_to_those_who_see_the_execution(operator, approver, member, user, outsider):
    url = url_of(operator.run(line(asks("note", prompt="Pay Acme?", role="approver"))))
    waiting = visit(operator).get(f"{url}cards/")
    assert ("someone with the role approver" in waiting.words, waiting.page.form) == (True, None)
    visit(approver).post(url, {"answer-note": "a private note"})
    assert "a private note" in visit(approver).get(url).words
    assert "a private note" in visit(operator).get(f"{url}cards/").words

    abe = visit(member("abe", "approver"))
    for seen in (abe.get(url), abe.get(f"{url}cards/"), abe.post(url, {"answer-note": "late"})):
        assert ("Answered by april" in seen.words, "private note" in seen.words) == (True, False)
    for stranger in (user, outsider):
        assert visit(stranger).get(f"{url}cards/").words == "This has been deleted, or you may no longer see it."


def test_the_same_answer_again_was_sent_and_another_was_not(operator):
    url = url_of(operator.run(line(asks(PAY, {"name": "receipt", "type": "file"}, {"name": "n", "default": "1"}))))

    def send(pay):
        typed = {"answer-pay": pay, "answer-n": "1", "answer-receipt": SimpleUploadedFile("taxi.txt", b"12")}
        return visit(operator).submit(url, typed)

    assert ["Your answer was sent" in send("0").words for _ in range(2)] == [True, True]
    other = send("1")
    assert (other.status_code, "you had answered already" in other.words) == (409, True)
    assert [each.dd.text for each in other.page.select(".ask-record, .ask-unsent")] == ["Yes", "No"]


def test_the_same_decision_again_was_made_and_the_card_says_how_it_stands(operator, approver, member):
    abe = member("abe", "approver")
    execution = operator.run(sign_off(approvals=2, assignees=["april", "abe"]), {"sum": 1})
    abe.user.memberships.update(roles=["user"])
    action = url_of(execution).replace("inbox", "approvals") + "decide/"
    for _ in range(2):
        assert "You approved" in visit(approver).submit(action, {"decision": "approve", "comment": "Fine"}).words
    other = visit(approver).submit(action, {"decision": "reject", "comment": "On second thoughts"})
    assert other.redirect_chain == [("/inbox/", 302)]
    assert ("Nothing was changed" in other.words, "On second thoughts" in other.words) == (True, True)
    problem = approver.get(f"/approvals/{execution['waiting'][0]['wait_id']}")["problem"]
    card = visit(approver).get(url_of(execution))
    assert all(words in card.words for words in ("1 of 2 approved", "For april, abe", problem))
    assert visit(approver).get(action).url == url_of(execution)


def test_a_file_in_a_prompt_or_among_the_details_is_a_download_for_whoever_is_asked(operator, approver):
    scan = visit(operator).post("/api/files", {"file": SimpleUploadedFile("<scan>.txt", b"12")}).json()
    details = {"one": "{{ scan }}", "list": ["{{ scan }}"], "forged": scan | {"id": "../../logout/"}}
    sign = node("Approval", message="[{{ scan.name }}](/api/files/{{ scan.id }})", details=details)
    start = node("Start", inputs=[{"name": "scan", "type": "file"}])
    execution = operator.run(graph("start>sign:approved>end", start=start, sign=sign), {"scan": scan})
    links = visit(approver).get(url_of(execution)).page.select(".prompt a, .facts a")
    assert [(link.text, visit(approver).get(link["href"]).content) for link in links] == [("<scan>.txt", b"12")] * 3


def test_only_cards_that_have_changed_are_drawn_again(operator):
    first, second = (operator.run(line(asks("note"))) for _ in range(2))
    path = f"{url_of(first)}cards/?with={second['waiting'][0]['wait_id']}"
    shown = "".join(f"&shown={each['data-version']}" for each in visit(operator).get(path).page.select("[data-card]"))
    operator.cancel(second)
    [changed] = visit(operator).get(path + shown).page.select("[data-card]")
    assert "cancelled before anyone answered" in changed.text
    assert visit(operator).get(f"{path}&with=x").status_code == 400
