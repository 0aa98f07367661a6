"""The inbox as a list: its titles, filters and search, deciding several at once, and what was decided."""

from uuid import uuid4

from flows.services import provenance
from flows.spend import months
from flows.spend.models import Alert, Budget
from qadra.core import members
from qadra.web import inbox
from tests.graphs import asks, graph, line, node
from tests.pages.conftest import values_of, visit
from tests.privacy import keep_to

REVIEW = "/inbox/review/"


def signs(message, **options):
    return graph("start>sign:approved>end sign:rejected>end", sign=node("Approval", message=message, **options))


def wait_id(execution):
    return execution["waiting"][0]["wait_id"]


def titles(response):
    return [title.text for title in response.page.select(".inbox-title")]


def lines(response):
    return [" ".join(row.get_text(" ").split()) for row in response.page.select(".inbox-line")]


def menu(response, name):
    return [option.text for option in response.page.select(f"select[name={name}] option")[1:]]


def withhold(execution):
    """Give a question a source that nobody may read, as an agent's can have."""
    provenance.record([wait_id(execution)], [provenance.owner(None)])


def test_the_list_is_filtered_searched_ordered_and_paged(operator, member):
    fay, finn = member("fay", "finance", "approver"), member("finn", "finance")
    invoice = signs("# Pay **{{ to }}**?\nMore.", role="finance", approvals=2, details={"number": "{{ number }}"})
    payments = operator.save(invoice, name="Payments")
    acme = operator.run(payments, {"to": "*Acme*", "number": "INV-7"})
    operator.run(line(asks(prompt="Which size?", role="approver", assignees=["Fay"])))
    operator.run(signs("Hire Bob?", expires_seconds=7200))
    operator.run(payments, {"to": "Bolt 100%", "number": "Müller, Straße [Ж]"})
    finn.post(f"/approvals/{wait_id(acme)}/approve")
    browser, everything = visit(fay), ["Pay Bolt 100%?", "Hire Bob?", "Which size?", "Pay *Acme*?"]

    assert lines(browser.get("/inbox/"))[-1] == "Pay *Acme*? Payments from olive 1 of 2 approved just now"
    for query, expected in {
        "search=&kind=&assigned=": everything,
        "order=oldest": everything[::-1],
        "kind=question": ["Which size?"],
        "flow=Payments": ["Pay Bolt 100%?", "Pay *Acme*?"],
        "role=approver&kind=approval": ["Hire Bob?"],
        "assigned=1": ["Which size?"],
        "expiring=1": ["Hire Bob?"],
        "search=inv-7+payments": ["Pay *Acme*?"],
        "search=MÜLLER": ["Pay Bolt 100%?"],
        "search=muller+strasse+[ж]": ["Pay Bolt 100%?"],
        "search=ácme*": ["Pay *Acme*?"],
        "search=h?re": [],
        "search=h.re": [],
        "search=%25": ["Pay Bolt 100%?"],
        "search=%00": [],
    }.items():
        assert titles(browser.get(f"/inbox/?{query}")) == expected, query
    narrowed = browser.get("/inbox/?role=approver")
    assert menu(narrowed, "kind") == ["Approvals (1)", "Questions (1)"]
    assert menu(narrowed, "role") == ["approver (2)", "finance (2)"]

    first = browser.get("/inbox/?order=oldest&size=3")
    assert (
        titles(first) + titles(browser.get(f"/inbox/{first.page.select_one('[rel=next]')['href']}")) == everything[::-1]
    )
    beyond = browser.get("/inbox/?page=9&size=3")
    assert (titles(beyond), beyond.page.select_one("[rel=prev]")["href"]) == ([], "?page=2&size=3")
    assert browser.get("/inbox/?page=0").status_code == 400


def test_whoever_is_asked_sees_and_finds_a_child_by_the_title_of_its_ancestor(operator, approver):
    flow = operator.save(line(node("SubFlow", flow=line(node("SubFlow", flow=signs(""))))), title="Order {{ order }}")
    id, browser = wait_id(operator.run(flow, {"order": "A-17"})), visit(approver)
    assert titles(browser.get("/inbox/?search=a-17")) == ["Order A-17"]
    for path in (f"/inbox/{id}/", f"{REVIEW}?id={id}"):
        assert browser.get(path).page.select_one("article h2").text == "Order A-17"


def test_a_budgets_alert_is_filtered_and_found_with_the_rest(admin, operator):
    budget = Budget.objects.create(tenant=admin.tenant, usd=5)
    alert = Alert.objects.create(budget=budget, month=months.current(), usd=5, percent=80)
    operator.run(signs("Raise the budget?", expires_seconds=60))
    for query, expected in {
        "search=budget": ["Raise the budget?", str(alert)],
        "role=admin": [str(alert)],
        "expiring=1": ["Raise the budget?"],
        "assigned=1": [],
    }.items():
        assert titles(visit(admin).get(f"/inbox/?{query}")) == expected, query


def test_what_is_withheld_is_not_matched_counted_or_offered_as_a_filter(operator, admin, monkeypatch):
    operator.run(line(asks(prompt="zebra crossing")))
    keep_to(operator, operator.run(operator.save(line(asks(prompt="zebra one")), name="Hidden")))
    withhold(operator.run(signs("zebra two")))
    withhold(operator.run(line(asks(prompt="zebra three", role="approver"))))
    found = visit(admin).get("/inbox/?search=zebra")
    assert (titles(found), found.page.select_one(".inbox-total").text) == (["zebra crossing"], "1 matches")
    assert (menu(found, "kind"), menu(found, "role"), "Hidden" in found.words) == (["Questions (1)"], [], False)
    assert found.page.select_one(".topbar-count").text == "1"
    monkeypatch.setattr(inbox, "MAX_COUNT", 1)  # so that the first two rows read are both withheld
    assert visit(admin).get("/inbox/count/").json() == {"count": 1}


def test_several_are_shown_in_full_and_exactly_those_are_decided(operator, approver, admin):
    messages = ("Kept", "Needs two", "Taken", "Unticked", "Gone")
    asked = {text: operator.run(signs(f"{text}\nIn full.", approvals=1 + (text == "Needs two"))) for text in messages}
    ids = {text: wait_id(execution) for text, execution in asked.items()}
    admin.post(f"/approvals/{ids['Gone']}/reject")
    browser = visit(approver)
    review = browser.get(REVIEW, {"id": list(ids.values()), "next": "//elsewhere.test"})
    assert (review.words.count("In full."), "1 that you chose no longer waits" in review.words) == (4, True)
    form = values_of(review, "main form") | {"decision": "approve", "comment": "Checked"}
    form["id"].remove(ids["Unticked"])
    admin.post(f"/approvals/{ids['Taken']}/reject")
    operator.run(signs("Came later"))

    for _ in range(2):
        reply = browser.post(f"{REVIEW}?id={ids['Unticked']}&next=//elsewhere.test", form)
        assert (reply.page.h1.text, reply.page.select_one("main .button")["href"]) == ("You approved 2 of 3", "/inbox/")
        kept, needs_two, taken = lines(reply)
        assert (kept.endswith("You approved"), "It waits for 1 more approval" in needs_two) == (True, True)
        assert taken == "Taken This request was rejected by ada already. Someone else was first"
    assert titles(browser.get("/inbox/?kind=approval")) == ["Came later", "Unticked"]
    assert [each["comment"] for each in approver.get(f"/approvals/{ids['Needs two']}")["decisions"]] == ["Checked"]


def test_a_review_refuses_what_one_decision_would_and_names_nothing_hidden(operator, admin, outsider):
    own, foreign, private = admin.run(signs("Own")), outsider.run(signs("Foreign")), operator.run(signs("Private"))
    withhold(private)
    ids, browser = [*map(wait_id, (own, foreign, private)), uuid4()], visit(admin)
    assert not browser.get(REVIEW, {"id": ids}).page.select("article")
    reply = browser.post(REVIEW, {"id": ids, "decision": "approve"})
    assert [row.endswith("Refused") for row in lines(reply)] == [True] * 4
    assert (lines(reply)[1], "Private" in reply.words) == (lines(reply)[3], False)
    assert "No approval was chosen" in browser.submit(REVIEW, {"decision": "approve"}).words
    assert "At most 100 approvals" in browser.post(REVIEW, {"id": [uuid4() for _ in range(101)]}).words


def test_decided_lists_only_my_decisions_and_answers_with_what_came_of_them(operator, admin, member):
    fay = member("fay", "finance", "approver")
    fails = graph(
        "start>sign:approved>bad>end",
        sign=node("Approval", message="Pay?", role="finance"),
        bad=node("SetState", values={"a": "{{ unset }}"}),
    )
    paid, asked, others = (
        operator.run(fails),
        operator.run(line(asks(prompt="Size?", role="approver"))),
        operator.run(signs("Hire?")),
    )
    fay.post(f"/approvals/{wait_id(paid)}/approve", {"comment": "Matches"})
    browser = visit(fay)
    browser.post(f"/inbox/{wait_id(asked)}/")
    admin.post(f"/approvals/{wait_id(others)}/reject")
    assert [operator.rested(each)["status"] for each in (paid, asked)] == ["failed", "completed"]

    answer, approval = lines(browser.get("/inbox/decided/"))
    assert "Flow completed You answered" in answer
    assert "Your comment: Matches Flow failed You approved" in approval
    assert titles(browser.get("/inbox/decided/?search=matches")) == ["Pay?"]
    assert titles(browser.get("/inbox/decided/?search=olive&order=oldest")) == ["Pay?", "Size?"]

    members.set_roles(members.actor_for(admin.user), members.named(fay.tenant, "fay"), ["user"])
    assert browser.get("/inbox/decided/").words.count("You may no longer see what this was") == 2
    assert "Nothing matches" in browser.get("/inbox/decided/?search=olive").words
