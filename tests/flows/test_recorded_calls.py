"""A node of another package makes recorded calls. `made` lists every piece of work that really ran."""

import asyncio
from datetime import UTC, datetime, timedelta
from threading import Event

import pytest

from flows.engine.worker import Worker
from flows.models import Execution
from flows.nodes import registry
from flows.public import Ask, Field, Node, NodeError, Sleep, Text
from qadra.llm.usage import Usage
from tests.crashes import lose_worker, opened
from tests.flows.test_retry import fork, redraw, retry
from tests.graphs import graph, line, node, sets
from tests.services import eventually


class Work:
    """Work that can be held up, or made to fail once."""

    def __init__(self):
        self.made, self.keys, self.held, self.failing, self.gate = [], [], set(), set(), Event()

    def call(self, step, key, **options):
        async def work():
            self.made.append(key)
            self.keys.append((key, step.idempotency_key_for(key)))
            step.count(Usage(input_tokens=10))
            if key in self.held:
                await opened(self.gate)
            if key in self.failing:
                self.failing.remove(key)
                raise NodeError(f"{key} broke", code="broken")
            return key.upper()

        return step.call(key, work, **options)

    def in_turn(self, *keys, **options):
        async def function(step):
            return [await self.call(step, key, **options) for key in keys]

        return function


@pytest.fixture
def work():
    return Work()


@pytest.fixture
def calling(monkeypatch):
    """Gives a node that awaits this function of its step, and writes its result."""

    def make(function, **data):
        class Calling(Node):
            result = "what its function gives"
            word: Text = Text("")

            async def run(self, step):
                step.word = self.word.render(step.scope)
                return step.done(await function(step))

        monkeypatch.setitem(registry.node_types(), "Calling", Calling)
        registry._graph.cache_clear()
        return node("Calling", **data)

    return make


def test_a_step_is_not_taken_to_be_blocked_while_a_large_result_is_copied(operator, calling):
    async def function(step):
        async def large_then_asks():
            await step.call("large", lambda: [{"n": number} for number in range(50_000)])
            await asking(step, "second")

        await asyncio.gather(asking(step, "first"), large_then_asks())

    paused = operator.run(line(calling(function)))
    assert sorted(question["prompt"] for question in paused["waiting"]) == ["first?", "second?"]


def asking(step, key, **options):
    return step.call(key, lambda: Ask(prompt=f"{key}?", fields=[Field(name="word")], **options))


def waiting(execution):
    return {question["prompt"]: question["wait_id"] for question in execution["waiting"]}


def test_after_a_crash_only_the_call_in_flight_is_made_again_and_with_its_key(operator, calling, work):
    work.held = {"c"}
    execution = operator.start(line(calling(work.in_turn(*"abcd"))))
    eventually(lambda: "c" in work.made)
    lose_worker()
    work.gate.set()
    done = operator.rested(execution)
    assert (done["output"]["n1"], work.made) == (list("ABCD"), list("abccd"))
    assert len(set(work.keys)) == len({key for _, key in work.keys}) == 4
    assert done["usage"]["total_tokens"] == done["node_states"]["n1"]["usage"]["total_tokens"] == 40


def test_a_risky_call_that_was_interrupted_is_never_made_again(operator, calling, work):
    work.held = {"pay"}
    pays = calling(work.in_turn("pay", risky=True), retry={"attempts": 2, "backoff_seconds": 0})
    execution = operator.start(line(pays))
    eventually(lambda: work.made)
    lose_worker()
    failed = operator.rested(execution)
    assert (failed["error_code"], retry(operator, failed)["error_code"]) == ("outcome_unknown", "outcome_unknown")
    assert work.made == ["pay"]


def test_a_new_attempt_makes_only_the_call_that_failed_it_and_a_handled_error_replays(operator, calling, work):
    async def function(step):
        try:
            first = await work.call(step, "a")
        except NodeError as error:
            first = f"{error.code}: {error.message}"
        return [first, await work.call(step, "b"), await work.call(step, "c")]

    work.failing = {"a", "c"}
    done = operator.run(line(calling(function, retry={"attempts": 2, "backoff_seconds": 0})))
    assert (done["output"]["n1"], work.made) == (["broken: a broke", "B", "C"], list("abcc"))


def test_a_failed_call_is_made_again_with_the_sign_off_that_it_depends_on(operator, calling, work):
    async def function(step):
        await work.call(step, "look")
        await asking(step, "sure")
        return await work.call(step, "pay", risky=True, depends_on=["sure"])

    work.failing = {"pay"}
    execution = operator.run(line(calling(function, retry={"attempts": 2, "backoff_seconds": 0})))
    again = operator.answer(execution, {"word": "yes"})
    assert (list(waiting(again)), work.made) == (["sure?"], ["look", "pay"])
    assert operator.answer(again, {"word": "yes"})["output"]["n1"] == "PAY"


def test_a_retry_and_a_fork_go_on_from_the_failed_call(operator, calling, work):
    work.failing = {"b"}
    failed = operator.run(line(calling(work.in_turn(*"abc"))))
    done = retry(operator, failed)
    assert (done["output"]["n1"], work.made, len(set(work.keys))) == (list("ABC"), list("abbc"), 3)
    assert done["usage"]["total_tokens"] == 20
    assert not any(event["data"].get("recovered") for event in operator.events(done))
    [broke] = operator.events(failed, "call_failed")
    assert (fork(operator, failed, broke["seq"])["status"], work.made[4:]) == ("completed", list("bc"))


def test_after_an_edit_calls_run_live_from_the_first_whose_request_has_changed(operator, calling, work):
    async def function(step):
        await work.call(step, "a", request="same")
        await work.call(step, "b", request=step.word)
        return [await work.call(step, key, request="same") for key in "cd"]

    work.failing, flow = {"d"}, operator.save(line(calling(function, word="old")))
    failed = operator.run(flow)
    redraw(operator, flow, line(calling(function, word="new")))
    assert (retry(operator, failed, latest=True)["status"], work.made) == ("completed", list("abcdbcd"))


def test_a_flow_that_is_mended_before_the_failed_step_lets_its_calls_go(operator, calling, work):
    work.failing, calls = {"b"}, calling(work.in_turn(*"ab"))
    failed = operator.run(flow := operator.save(graph("start>calls>end", calls=calls)))
    redraw(operator, flow, graph("start>mend>calls>end", calls=calls, mend=sets(a=1)))
    assert (retry(operator, failed, latest=True)["status"], work.made) == ("completed", list("abab"))


def test_calls_wait_side_by_side_and_each_goes_on_when_it_is_answered(operator, calling, work):
    async def ask_then_work(step, key):
        reply = await asking(step, key)
        return [reply["answer"]["word"], reply["by"], await work.call(step, f"{key}/work")]

    async def function(step):
        return await asyncio.gather(ask_then_work(step, "a"), ask_then_work(step, "b"), work.call(step, "c"))

    paused = operator.run(line(calling(function)))
    assert (paused["status"], paused["node_states"]["n1"]["status"]) == ("paused", "waiting_for_input")
    half = operator.answer(paused, {"word": "two"}, wait_id=waiting(paused)["b?"])
    assert (waiting(half), work.made) == ({"a?": waiting(paused)["a?"]}, ["c", "b/work"])
    done = operator.answer(half, {"word": "one"})
    assert done["output"]["n1"] == [["one", "olive", "A/WORK"], ["two", "olive", "B/WORK"], "C"]
    assert (len(work.made), len(operator.events(done, "node_started"))) == (3, 3)


def test_a_question_is_answered_while_a_sibling_works_and_survives_a_crash(operator, calling, work):
    work.held = {"slow"}
    execution = operator.start(
        line(calling(lambda s: asyncio.gather(asking(s, "a"), asking(s, "b"), work.call(s, "slow"))))
    )
    asked = waiting(operator.until(execution, lambda now: len(now["waiting"]) == 2))
    operator.answer(execution, {"word": "one"}, wait_id=asked["a?"], wait=0)
    eventually(lambda: operator.events(execution, "call_completed"))
    lose_worker()
    work.gate.set()
    assert waiting(operator.rested(execution)) == {"b?": asked["b?"]}


def test_a_sleep_and_an_expiry_end_their_calls_and_do_not_count_as_the_nodes_time(operator, calling):
    def soon():
        return datetime.now(UTC) + timedelta(seconds=1.2)

    async def function(step):
        slept, asked = await asyncio.gather(
            step.call("nap", lambda: Sleep(until=soon())), asking(step, "a", expires_at=soon())
        )
        return [slept, asked["answer"]]

    execution = operator.start(line(calling(function, timeout_seconds=1)))
    done = operator.until(execution, lambda now: now["completed_at"])
    assert done["output"]["n1"] == [None, None]


def test_a_step_that_ends_or_is_cancelled_closes_its_questions(operator, calling, work):
    async def function(step):
        return await asyncio.gather(asking(step, "a"), asking(step, "b"), work.call(step, "c"))

    operator.cancel(operator.run(line(calling(function))))
    work.held = work.failing = {"c"}
    execution = operator.start(
        graph("start>calls:error>nap>end", calls=calling(function), nap=node("Wait", seconds=600))
    )
    operator.until(execution, lambda now: len(now["waiting"]) == 2)
    work.gate.set()
    operator.until(execution, lambda now: now["node_states"]["nap"]["visits"])
    assert operator.get("/flows/questions")["results"] == []


def test_a_worker_that_stops_finishes_its_call_and_begins_no_other(operator, worker, calling, work):
    work.held = {"a"}
    execution = operator.start(line(calling(work.in_turn(*"ab"))))
    eventually(lambda: work.made)
    worker.hand_over()
    work.gate.set()
    eventually(lambda: Execution.objects.filter(head__owner=None).exists())
    assert work.made == ["a"]
    with Worker():
        assert (operator.rested(execution)["status"], work.made) == ("completed", ["a", "b"])


def test_rails_bound_the_calls_their_tokens_and_the_time_of_each(operator, calling, work, rails):
    async def slowly(step):
        return [await step.call(key, lambda: asyncio.sleep(0.4)) for key in "abcd"]

    rails(attempt_seconds=1)
    assert operator.run(line(calling(slowly)))["status"] == "completed"
    work.held = {"held"}
    assert operator.run(line(calling(work.in_turn("held"))))["error_code"] == "rail_attempt_seconds"
    rails(tokens=15)
    assert (operator.run(line(calling(work.in_turn(*"abcd"))))["error_code"], work.made[1:]) == (
        "rail_tokens",
        ["a", "b"],
    )
    rails(tokens=1000, calls=3)
    assert (operator.run(line(calling(work.in_turn(*"wxyz"))))["error_code"], work.made[3:]) == (
        "rail_calls",
        list("wxy"),
    )


def test_a_checkpoint_holds_no_result(operator, calling):
    async def function(step):
        await step.call("large", lambda: "x" * 100_000)
        return await asking(step, "a")

    operator.run(line(calling(function)))
    assert len(str(Execution.objects.get().bookkeeping)) < 2_000


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda step: asyncio.gather(step.call("a", int), step.call("a", int)), 'two recorded calls have the key "a"'),
        (lambda step: step.call("a", lambda: step.call("b", int)), '"b" is made within another'),
        (lambda step: step.call(7, int), "must be text"),
        (lambda step: step.call("a", set), "a set is not a JSON value"),
    ],
)
def test_a_misuse_says_what_is_wrong(operator, calling, function, words):
    assert words in operator.run(line(calling(function)))["error"]


def test_a_call_is_withheld_with_its_execution(operator, approver, calling):
    async def function(step):
        await step.call("secret-key", lambda: "secret", about={"input": "secret"}, summarise=str)
        return await asking(step, "a", role="approver")

    paused = operator.run(line(calling(function)))
    assert ["secret" in str(who.events(paused)) for who in (operator, approver)] == [True, False]
