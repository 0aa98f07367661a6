from functools import partial

import pytest

from tests.api import at_once
from tests.approvals.test_nodes import path_of, sign_off
from tests.graphs import asks, line


@pytest.fixture
def finance(member):
    return [member(name, "finance", "user") for name in ("fay", "Fred@Example.com", "flo")]


def test_two_approvals_take_two_people(operator, finance):
    fay, fred, _ = finance
    execution = operator.run(sign_off(role="finance", approvals=2), {"sum": 1})
    path = path_of(execution)
    first = fay.post(f"{path}/approve", {"comment": "Checked"})
    assert (first["status"], first["can_decide"]) == ("pending", False)
    assert fay.post(f"{path}/approve", expect=409)["code"] == "already_decided"
    assert operator.read(execution)["status"] == "paused"
    fred.post(f"{path}/approve")
    result = operator.rested(execution)["output"]["sign"]
    assert result["status"] == "approved"
    assert [(each["decided_by"], each["comment"]) for each in result["decisions"]] == [
        ("fay", "Checked"),
        ("Fred@Example.com", ""),
    ]


def test_one_rejection_ends_it(operator, finance):
    execution = operator.run(sign_off(role="finance", approvals=3), {"sum": 1})
    finance[0].post(f"{path_of(execution)}/approve")
    finance[1].post(f"{path_of(execution)}/reject")
    finance[2].post(f"{path_of(execution)}/approve", expect=409)
    result = operator.rested(execution)["output"]["sign"]
    assert result["status"] == "rejected"
    assert [each["status"] for each in result["decisions"]] == ["approved", "rejected"]


def test_of_twenty_who_decide_at_once_exactly_two_count(operator, member):
    people = [member(f"p{number}", "finance") for number in range(20)]
    execution = operator.run(sign_off(role="finance", approvals=2), {"sum": 1})
    replies = at_once(*(partial(who.send, "POST", f"{path_of(execution)}/approve") for who in people))
    counted = {who.user.username for who, reply in zip(people, replies, strict=True) if reply.status_code == 200}
    assert sorted(reply.status_code for reply in replies) == [200] * 2 + [409] * 18
    assert {each["decided_by"] for each in operator.rested(execution)["output"]["sign"]["decisions"]} == counted


def test_names_narrow_the_role_in_any_case_and_never_widen_it(operator, user, finance):
    fay, fred, flo = finance
    flow = sign_off(role="finance", assignees=["{{ named }}", "flo"], not_by=["{{ sender }}"])
    execution = operator.run(flow, {"sum": 1, "named": ["uma", "fred@example.COM"], "sender": " FLO"})
    for who in (user, fay, flo):
        who.post(f"{path_of(execution)}/approve", expect=403)
        assert who.get("/flows/questions")["results"] == []
    assert len(fred.get("/flows/questions")["results"]) == 1
    assert fred.post(f"{path_of(execution)}/approve")["status"] == "approved"


def test_a_question_is_narrowed_likewise(operator, finance):
    fay, _, flo = finance
    execution = operator.run(line(asks(role="finance", not_by=["fay", 'x,"flo'])))
    fay.answer(execution, expect=403)
    assert [len(who.get("/flows/questions")["results"]) for who in finance] == [0, 1, 1]
    flo.answer(execution)
    assert operator.rested(execution)["status"] == "completed"
