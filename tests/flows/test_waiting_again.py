"""A node of another package may wait several times in one step."""

from datetime import UTC, datetime

import pytest

from flows.nodes import registry
from flows.public import Ask, Done, Field, Node, Sleep
from tests.flows.test_retry import fork
from tests.graphs import line, node


class TwoSignatures(Node):
    def run(self, step):
        return Ask(prompt="Lead?", fields=[Field(name="by")])

    def resume(self, step, reply):
        if reply["by"] == "lead":
            return Ask(prompt="Finance?", fields=[Field(name="by")], role="finance")
        return Done(writes={"last": reply["by"]})


class UntilYes(Node):
    def run(self, step):
        return Ask(prompt="Yes?", fields=[Field(name="yes", type="boolean")])

    def resume(self, step, reply):
        return Done() if reply["yes"] else self.run(step)


class Restless(Node):
    def run(self, step):
        return Sleep(until=datetime.now(UTC))

    def resume(self, step, reply):
        return self.run(step)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for cls in (TwoSignatures, UntilYes, Restless):
        monkeypatch.setitem(registry.node_types(), cls.__name__, cls)


def test_a_second_question_waits_for_its_own_answer_from_its_own_role(operator, member):
    first = operator.run(line(node("TwoSignatures")))
    second = operator.answer(first, {"by": "lead"})
    assert (second["status"], [question["prompt"] for question in second["waiting"]]) == ("paused", ["Finance?"])
    operator.answer(second, {"by": "lead"}, wait_id=first["waiting"][0]["wait_id"], expect=409)
    operator.answer(second, {"by": "olive"}, expect=403)
    member("fay", "finance").answer(second, {"by": "fay"})
    assert operator.rested(second)["output"]["last"] == "fay"


def test_asking_until_yes_opens_one_question_for_each_answer(operator):
    execution = operator.run(line(node("UntilYes")))
    for yes in (False, False, True):
        assert len(operator.get("/flows/questions")["results"]) == 1
        execution = operator.answer(execution, {"yes": yes})
    assert (execution["status"], len(operator.events(execution, "node_waiting"))) == ("completed", 3)


def test_further_waits_count_against_the_rail_on_steps(operator, rails):
    rails(steps=20)
    failed = operator.run(line(node("Restless")))
    assert "by waiting again" in failed["error"]
    assert len(operator.events(failed, "node_waiting")) < 20


def test_the_waits_of_one_attempt_share_its_timeout(operator):
    execution = operator.answer(operator.run(line(node("UntilYes", timeout_seconds=600))), {"yes": False})
    first, second = (event["data"]["deadline"] for event in operator.events(execution, "node_waiting"))
    assert first == second is not None


def test_a_fork_between_two_questions_asks_both_anew(operator):
    second = operator.answer(operator.run(line(node("TwoSignatures"))), {"by": "lead"})
    forked = fork(operator, second, second["seq"])
    prompts = [each["waiting"][0]["prompt"] for each in (forked, operator.answer(forked, {"by": "lead"}))]
    assert prompts == ["Lead?", "Finance?"]
