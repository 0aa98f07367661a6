"""The canvas folds a journal in TypeScript, and the engine folds it in Python. They must agree after every event.

Each test runs a flow on the real engine, and gives its journal, as the API serves it, to both folds.
"""

import asyncio
import json
from datetime import UTC, datetime
from functools import partial

import pytest

# The API shows the engine's fold of each node, but not its open visits or its queue. Only those are read from here.
from flows.engine.events import read as read_event
from flows.engine.progress import Progress
from flows.nodes import registry
from flows.nodes.contract import Ask, Child, Field, Node, NodeError, Sleep
from qadra.llm.usage import Usage
from tests.flows.test_planner import Program
from tests.flows.test_waiting_again import UntilYes
from tests.graphs import asks, graph, line, node, sets, when
from tests.standins.base import Reply

ENDED = ("completed", "failed", "cancelled")
BROKEN = Reply(status=500)


@pytest.fixture(scope="session")
def canvas_fold(canvas_script):
    """Gives a function that folds a journal with the canvas's source, and returns the fold after each event."""
    run = canvas_script("print-fold.js")
    return lambda journal: [json.loads(each) for each in run(json.dumps(journal)).splitlines()]


@pytest.fixture
def compare(operator, canvas_fold):
    """Gives a function that compares the folds of an execution, and returns the names of the events that it met.

    The canvas is given the journal as `viewer` gets it.
    """

    def compare(execution, viewer=operator):
        execution, journal = operator.read(execution), operator.events(execution)
        withheld = viewer.read(execution)["withheld"]
        drawn = {(edge["source"], edge["sourceHandle"], edge["target"]) for edge in execution["flow_snapshot"]["edges"]}
        progress, reached = Progress(), set()
        seen = viewer.events(execution)
        # The viewer may be given a digest in place of a call's key.
        keys = {real["data"].get("key"): shown["data"].get("key") for real, shown in zip(journal, seen, strict=True)}
        for event, canvas in zip(journal, canvas_fold(seen), strict=True):
            where = f"after event {event['seq']}, {event['event']}"
            engine = operator.get(f"/flows/executions/{execution['id']}/state?seq={event['seq']}")
            progress.apply(read_event(event["event"], event["data"]))
            started = {name: state for name, state in engine["node_states"].items() if state["visits"]}

            assert canvas["seq"] == engine["seq"], where
            assert canvas["ended_by"] == (f"flow_{engine['status']}" if engine["status"] in ENDED else None), where
            assert canvas["nodes"] == {name: node_state(state, withheld) for name, state in started.items()}, where
            open_visits = {name: open_visit(visit, keys) for name, visit in progress.active.items()}
            assert canvas["open_visits"] == open_visits, where
            assert canvas["tokens"] == {name: tokens(state) for name, state in started.items()}, where
            # The engine keeps no edges, only the nodes that they led to. A Loop comes round again without one.
            reached |= progress.queue.keys() - {"start"}
            assert {tuple(edge) for edge in canvas["taken_edges"]} <= drawn, where
            assert {target for _, _, target in canvas["taken_edges"]} == reached, where
        return {event["event"] for event in journal}

    return compare


def node_state(state, withheld):
    return {"status": state["status"], "visits": state["visits"], "error": None if withheld else state.get("error")}


def tokens(state):
    return [state.get("usage", {}).get(key, 0) for key in ("input_tokens", "output_tokens")]


def open_visit(visit, keys):
    waited, settled = visit.wait and visit.wait.wait_id, visit.answer or visit.expiry
    return {
        "attempt": visit.attempt,
        "wait_id": str(waited) if waited else None,
        "settled_by": settled.name if settled else None,
        "running_children": sorted([index, str(child)] for child, index in visit.children.items()),
        "finished_children": sorted(visit.results),
        "running_calls": [keys[key] for key in visit.running_calls],
        "waiting_calls": {keys[key]: call_wait(wait) for key, wait in visit.waiting_calls.items()},
    }


def call_wait(wait):
    ids = {"wait_id": wait.event.wait_id, "child_id": wait.child_id}
    return {"is_settled": wait.is_settled, **{name: value and str(value) for name, value in ids.items()}}


def ended(api, execution, status):
    found = api.until(execution, lambda now: now["completed_at"])
    assert found["status"] == status, found["error"]
    return found


def loop(items="[1, 2]"):
    return node("Loop", items=items)


DIVIDES_BY_ZERO = {"values": {"x": "{{ 1 // 0 }}"}}
FLOWS = {
    "a branch": ("completed", graph("start>check check:true>a>end check:false>b>end", check=when("false"))),
    "a join": ("completed", graph("start>a>b>join>end start>c>join")),
    "nested loops": (
        "completed",
        graph("start>outer outer:body>inner inner:body>a outer:done>end", outer=loop(), inner=loop()),
    ),
    "a loop that an End leaves": ("completed", graph("start>each each:body>end each:done>end_2", each=loop())),
    "a cycle": (
        "completed",
        graph(
            "start>first>more>again again:true>more again:false>end",
            first=sets(n=0),
            more=sets(n="{{ n + 1 }}"),
            again=when("n < 3"),
        ),
    ),
    "an error handle": (
        "completed",
        graph("start>bad>end bad:error>mend>end", bad=node("SetState", **DIVIDES_BY_ZERO)),
    ),
    "a timer": ("completed", line(node("Wait", seconds=0.05))),
    "a question that expires": ("completed", graph("start>ask>end ask:expired>end", ask=asks(expires_seconds=0.05))),
    "a question that times out": ("failed", line(asks(timeout_seconds=0.05))),
    "an End that stops a waiting branch": (
        "completed",
        graph("start>ask>end start>a>stop", ask=asks(), stop=node("End", stop=True)),
    ),
    "a failure in a loop, beside a timer": (
        "failed",
        graph(
            "start>each each:body>no each:done>end start>nap>end",
            each=loop(),
            no=node("Fail"),
            nap=node("Wait", seconds=600),
        ),
    ),
    "a dead end": ("failed", graph("start>check check:true>end", check=when("false"))),
}


@pytest.mark.parametrize("name", FLOWS)
def test_the_folds_agree_on_a_flow_with(operator, compare, name):
    status, flow = FLOWS[name]
    assert f"flow_{status}" in compare(ended(operator, operator.start(flow), status))


@pytest.mark.parametrize(("attempts", "status"), [(3, "completed"), (2, "failed")])
def test_the_folds_agree_on_attempts_that_fail(operator, compare, service, attempts, status):
    service.replies["/a"] = [BROKEN] * 2
    retry = {"attempts": attempts, "backoff_seconds": 0}
    execution = operator.start(line(node("Http", url=f"{service.url}/a", retry=retry)))
    assert "node_failed" in compare(ended(operator, execution, status))


def test_the_folds_agree_on_questions_in_a_loop_and_an_approval(operator, approver, compare):
    edges = "start>each each:body>ask each:done>sign sign:approved>end sign:rejected>end"
    execution = operator.run(graph(edges, each=loop(), ask=asks("x"), sign=node("Approval")))
    operator.answer(execution, {"x": "first"})
    [approval] = operator.answer(execution, {"x": "second"})["waiting"]
    approver.post(f"/approvals/{approval['wait_id']}/approve")
    assert {"flow_paused", "input_received", "flow_resumed"} <= compare(ended(operator, execution, "completed"))


def test_the_folds_agree_on_a_step_that_asks_twice(operator, compare, monkeypatch):
    monkeypatch.setitem(registry.node_types(), "UntilYes", UntilYes)
    execution = operator.run(line(node("UntilYes")))
    for yes in (False, True):
        operator.answer(execution, {"yes": yes})
    compare(ended(operator, execution, "completed"))


def test_the_folds_agree_on_a_models_tokens_over_several_visits(operator, compare, model):
    flow = graph("start>each each:body>llm each:done>end", each=loop(), llm=node("LLM", prompt="Hi"))
    execution = ended(operator, operator.start(flow), "completed")
    assert tokens(execution["node_states"]["llm"]) == [22, 14]
    compare(execution)


def test_the_folds_agree_on_a_wait_for_a_budget(operator, admin, compare, model):
    admin.post("/budgets", {"usd": 0})
    execution = operator.run(line(node("LLM", prompt="Hi")))
    admin.post("/budgets", {"usd": 1})
    assert "wait_expired" in compare(ended(operator, execution, "completed"))


def test_the_folds_agree_on_a_map_and_a_subflow_and_on_their_children(operator, compare, model):
    child = graph(
        "start>divide>inner>end",
        start=node("Start", inputs=[{"name": "item", "type": "number"}]),
        divide=sets(share="{{ 4 // item }}"),
        inner=node("SubFlow", flow=line(node("LLM", prompt="Hi"))),
    )
    flow = line(node("Map", items="[1, 0, 'refused', 2]", flow=child, concurrency=2, on_item_error="continue"))
    execution = ended(operator, operator.start(flow), "completed")
    finished = {event["data"]["index"]: event["data"] for event in operator.events(execution, "child_finished")}
    assert ("error" in finished[1], finished[2]["child_id"]) == (True, None)
    for each in operator.get("/flows/executions")["results"]:
        compare(each)


def test_the_folds_agree_on_a_cancel_whatever_the_nodes_wait_for(operator, compare, service):
    service.replies["/bad"] = [BROKEN]
    nodes = {
        "each": loop(),
        "ask": asks(),
        "nap": node("Wait", seconds=600),
        "call": node("Http", url=f"{service.url}/held"),
        "again": node("Http", url=f"{service.url}/bad", retry={"attempts": 2, "backoff_seconds": 600}),
        "child": node("SubFlow", flow=line(asks())),
    }
    branches = " ".join(f"start>{name}>end" for name in ("nap", "call", "again", "child"))
    execution = operator.start(graph(f"start>each each:body>ask each:done>end {branches}", **nodes))
    operator.until(execution, lambda now: len(now["waiting"]) == 2 and "error" in now["node_states"]["again"])
    operator.cancel(execution)
    assert "flow_cancelled" in compare(ended(operator, execution, "cancelled"))


def test_the_folds_agree_on_a_retry_and_on_a_fork_from_each_step(operator, compare, service):
    service.replies["/2"] = [BROKEN]
    nodes = {"each": loop(), "call": node("Http", url=f"{service.url}/{{{{ item }}}}")}
    failed = ended(operator, operator.start(graph("start>each each:body>call each:done>end", **nodes)), "failed")
    path = f"/flows/executions/{failed['id']}"
    steps = operator.events(failed, "node_completed")
    forks = [operator.post(f"{path}/fork", {"seq": step["seq"], "state": {"edited": True}}) for step in steps]
    for replay in (operator.post(f"{path}/retry"), *forks):
        assert "flow_derived" in compare(ended(operator, replay, "completed"))


def test_the_folds_agree_on_a_retry_that_takes_over_a_maps_finished_children(operator, compare, service):
    service.replies["/2"] = [BROKEN]
    child = line(node("Http", url=f"{service.url}/{{{{ item }}}}"))
    failed = ended(operator, operator.start(line(node("Map", items="[1, 2, 3]", flow=child, concurrency=1))), "failed")
    compare(failed)
    retried = ended(operator, operator.post(f"/flows/executions/{failed['id']}/retry"), "completed")
    assert {"flow_derived", "child_finished"} <= compare(retried)


def test_the_folds_agree_for_a_viewer_from_whom_the_data_is_withheld(operator, member, compare):
    nodes = {
        "each": loop(),
        "pick": node("Switch", cases=[{"handle": "body", "expression": "true"}]),
        "bad": node("SetState", **DIVIDES_BY_ZERO),
        "ask": asks(role="finance"),
    }
    execution = operator.run(graph("start>each each:body>pick pick:body>bad bad:error>ask each:done>end", **nodes))
    finance = member("fay", "finance")
    assert finance.answer(execution)["withheld"]
    operator.cancel(execution)
    compare(ended(operator, execution, "cancelled"), viewer=finance)


@pytest.fixture
def calling(monkeypatch, request):
    """Gives a function that makes a node of recorded calls. Each argument is a turn, whose calls run side by side.

    A turn maps each call's key to its work, which is given the step.
    """

    def calling(*turns, **config):
        class Calling(Node):
            async def run(self, step):
                for turn in turns:
                    await asyncio.gather(*(step.call(key, partial(work, step)) for key, work in turn.items()))
                return step.done("done")

        monkeypatch.setitem(registry.node_types(), "Calling", Calling)
        # Parsed graphs are cached, and the label keeps this one from being taken for another test's.
        return node("Calling", label=request.node.name, **config)

    return calling


async def spends(step):
    await asyncio.sleep(0.01)
    step.count(Usage(input_tokens=3, output_tokens=2))


def question(**options):
    return lambda step: Ask(prompt="Well?", fields=[Field(name="x", required=False)], **options)


def fails_once():
    errors = [NodeError("it broke")]

    async def work(step):
        await spends(step)
        if errors:
            raise errors.pop()

    return work


def answer_each(api, execution, count):
    """Answer an execution's questions, the last first, once that many are open."""
    waiting = api.until(execution, lambda now: now["status"] == "paused" and len(now["waiting"]) == count)["waiting"]
    for asked in reversed(waiting):
        api.answer(execution, wait_id=asked["wait_id"])


def test_the_folds_agree_on_calls_side_by_side_over_several_visits(operator, compare, calling):
    calls = calling({"a": spends}, {"b": spends, "c": lambda step: 1, "d": spends})
    flow = graph("start>each each:body>calls each:done>end", each=loop(), calls=calls)
    execution = ended(operator, operator.start(flow), "completed")
    assert tokens(execution["node_states"]["calls"]) == [18, 12]
    assert {"call_started", "call_completed"} <= compare(execution)


def test_the_folds_agree_on_several_waits_of_one_step(operator, member, compare, calling):
    now = datetime.now(UTC)
    waits = {"first": question(), "second": question(role="finance"), "late": question(expires_at=now)}
    execution = operator.start(line(calling({**waits, "nap": lambda step: Sleep(until=now), "work": spends})))
    waiting = operator.until(execution, lambda now: now["status"] == "paused" and len(now["waiting"]) == 2)["waiting"]
    finance = member("fay", "finance")
    for asked in waiting:
        (finance if asked["role"] else operator).answer(execution, wait_id=asked["wait_id"])
    assert {"input_received", "wait_expired"} <= compare(ended(operator, execution, "completed"))
    compare(execution, viewer=finance)


def test_the_folds_agree_on_a_child_as_a_call_and_on_a_cancel_of_calls(operator, compare, calling, model):
    child = operator.save(line(asks(), node("LLM", prompt="Hi")))
    runs_child = {"child": lambda step: Child(flow=child["name"], input={})}
    execution = operator.start(line(calling({**runs_child, "work": spends}, {"a": question(), "b": question()})))
    answer_each(operator, execution, 1)
    operator.until(execution, lambda now: len(now["waiting"]) == 2)
    operator.cancel(execution)
    assert {"child_started", "child_finished"} <= compare(ended(operator, execution, "cancelled"))


def test_the_folds_agree_on_an_attempt_that_goes_on_from_a_failed_call(operator, compare, calling):
    retry = {"attempts": 2, "backoff_seconds": 0}
    execution = operator.start(line(calling({"a": spends}, {"ask": question(), "b": fails_once()}, retry=retry)))
    answer_each(operator, execution, 1)
    assert {"call_failed", "node_failed"} <= compare(ended(operator, execution, "completed"))


def test_the_folds_agree_on_a_retry_that_goes_on_from_a_failed_call(operator, compare, calling):
    execution = operator.start(line(calling({"a": spends, "ask": question()}, {"b": fails_once()})))
    answer_each(operator, execution, 1)
    compare(ended(operator, execution, "failed"))
    retried = operator.post(f"/flows/executions/{execution['id']}/retry")
    assert {"flow_derived", "call_completed"} <= compare(ended(operator, retried, "completed"))


@pytest.mark.parametrize("seed", range(8))
def test_the_folds_agree_on_a_random_program(operator, compare, rails, seed):
    """The planner's test decides each branch itself. Here a counter in state does, and a rail ends a long program."""
    rails(steps=60)
    program = Program(seed)
    for name, drawn in program.nodes.items():
        drawn["data"] |= {
            "SetState": {"values": {"n": "{{ n + 1 }}"}},
            "Condition": {"expression": f"(n + {name[1:]}) % 3 == 0"},
            "Loop": {"items": "[1, 2]"},
        }[drawn["type"]]
    execution = operator.run(graph(" ".join(program.edges), **program.nodes), {"n": 0})
    assert execution["error_code"] in (None, "rail_steps")
    compare(execution)


def test_the_folds_agree_on_pages_and_on_a_refusal_that_is_spared_its_retries(operator, compare, service):
    service.replies["/"] = [Reply([1], headers={"Link": "<?page=2>; rel=next"}), BROKEN, Reply({}, 422)]
    retry = {"attempts": 5, "backoff_seconds": 0, "only_transient": True}
    flow = graph("start>list>end list:error>end", list=node("Http", url=service.url, paginate=True, retry=retry))
    execution = ended(operator, operator.start(flow), "completed")
    assert execution["output"]["error"]["status"] == 422
    assert {"call_completed", "call_failed", "node_failed"} <= compare(execution)
