"""What happens to work while a budget is used up."""

import json
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from agents import public
from flows.spend import months, waits
from flows.spend.models import Budget, DailyTotal
from qadra.llm import metering
from tests.agents.chats import page_of, texts
from tests.agents.conftest import ask, by_step, database, document, ledger, note, own, register, streamed  # noqa: F401
from tests.agents.conftest import ended as run_ended
from tests.agents.test_conversations import say, talk
from tests.agents.test_openai_api import content, send
from tests.flows.test_retry import fork, retry
from tests.graphs import asks, graph, line, node, sets
from tests.pages.conftest import visit
from tests.privacy import keep_to
from tests.services import eventually
from tests.spend.conftest import LLM, USED_UP, ended, limit, qadra
from tests.standins.base import Reply

# ruff: noqa: F811 - the imported fixtures are arguments too


def test_at_the_limit_a_model_step_waits_while_others_go_on_and_it_runs_once_the_budget_is_raised(admin, user, model):
    limit(admin, 1)
    flow = admin.save(graph("start>first>second>end first>plain>end", first=LLM, second=LLM, plain=sets(a=1)))
    paused = user.run(flow)
    [wait] = paused["waiting"]
    assert (paused["status"], wait["kind"], wait["node_id"], paused["state"]["a"]) == ("paused", "budget", "second", 1)
    assert wait["prompt"].startswith(USED_UP)
    assert user.run(admin.save(line(sets(a=1))))["status"] == "completed"
    limit(admin, 0.5)
    assert user.read(paused)["waiting"] == [wait]
    limit(admin, 2)
    assert (ended(user, paused)["status"], len(model.requests)) == ("completed", 2)


@pytest.mark.parametrize("name", ["assistant", "greets"])
def test_the_openai_endpoint_says_that_its_work_waits_for_a_budget_and_the_work_goes_on(admin, user, model, name):
    admin.save(line(LLM, output={"answer": "{{ n1 }} {{ user_message }}"}), name="greets")
    limit(admin, 0)
    response = send(user, name)
    about = response.json()["qadra"]
    assert (about["status"], USED_UP in content(response), model.requests) == ("paused", True, [])
    limit(admin, 5)
    assert ended(user, {"id": about["execution_id"]})["status"] == "completed"


def test_many_steps_that_wait_for_a_budget_say_so_once_and_a_model_is_not_told_that_a_person_is_asked(admin, model):
    each = node("Map", items="[1, 2, 3]", flow=line(LLM), concurrency=3)
    flow = admin.save(line(each, output={"answer": "{{ user_message }}"}), name="many")
    limit(admin, 0, "many")
    assert content(send(admin, "many")).count("is used up") == 1
    say(admin, pinned := talk(admin, flow_id=flow["id"]))
    assert texts(page_of(admin, pinned), ".reply")[0].count("is used up") == 1
    model.replies = [[("many", {})], "Started."]
    say(admin, talk(admin))
    result = json.loads(model.requests[-1].json()["messages"][-1]["content"])
    assert (result["waits_for_a_person"], "is used up" in result["waits_for_budget"]) == ([], True)


def test_a_pinned_flow_keeps_its_streamed_text_while_it_waits_for_a_budget(admin, model):
    limit(admin, 1)
    model.replies = ["A first draft."]
    flow = admin.save(line(LLM, LLM, output={"answer": "{{ user_message }}"}))
    done = streamed(admin, f"{talk(admin, flow_id=flow['id'])}/messages", {"content": "Hi"})[-1]["data"]
    assert (done["status"], done["partial"]) == ("paused", "A first draft.")


def test_nobody_answers_a_wait_for_a_budget_and_it_hides_no_real_question(admin):
    limit(admin, 0)
    paused = admin.run(graph("start>llm>end start>ask>end", llm=LLM, ask=asks()))
    assert [asked["kind"] for asked in admin.get("/flows/questions")["results"]] == ["input"]
    [wait] = admin.answer(paused)["waiting"]
    assert (wait["kind"], wait["can_answer"]) == ("budget", False)
    for which in ({}, {"wait_id": wait["wait_id"]}):
        assert USED_UP in admin.answer(paused, expect=409, **which)["message"]
    assert visit(admin).post(f"/inbox/{wait['wait_id']}/").status_code == 409


def test_whoever_sees_an_execution_sees_why_it_waits_even_if_its_contents_are_withheld(admin, operator, user):
    limit(admin, 0)
    execution = keep_to(user, user.run(admin.save(line(LLM)), {"secret": "tulip"}))
    seen = operator.read(execution)
    assert (seen["withheld"], seen["waiting"][0]["kind"], "tulip" in str(seen)) == (True, "budget", False)


def test_a_flow_that_an_agent_started_waits_although_no_admin_may_read_its_input(admin, member, model):
    fay = member("fay", "finance", "operator")
    document(fay, "Pay", "The pay is tulips.", roles=["finance"])
    admin.save(line(LLM), name="child")
    limit(admin, 0, "child")
    model.replies = [[("knowledge_search", {"query": "pay"})], [("child", {})]]
    paused = fay.run(line(node("Agent", prompt="Pay?", instructions="Help.", tools=["knowledge_search", "child"])))
    assert 'the flow "child" is used up' in fay.get("/runs")["results"][0]["waits_for_budget"]
    assert admin.read(paused)["withheld"]
    limit(admin, 1, "child")
    assert ended(fay, paused)["status"] == "completed"


@pytest.fixture
def pass_hours(monkeypatch):
    """Gives a function that moves on the clocks by which the engine judges timeouts."""
    passed = []

    class Later(datetime):
        @classmethod
        def now(cls, tz=UTC):
            return datetime.now(tz) + timedelta(hours=sum(passed))

    for module in ("scheduler", "waits"):
        monkeypatch.setattr(f"flows.engine.{module}.datetime", Later)
    monkeypatch.setattr("django.utils.timezone.now", Later.now)
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600 * sum(passed))
    monkeypatch.setattr("qadra.core.deadlines.time", clock)
    return passed.append


def test_a_wait_counts_against_neither_a_steps_timeout_nor_an_agents_time(admin, pass_hours):
    limit(admin, 0)
    llm, agent = node("LLM", prompt="Hi", timeout_seconds=60), node("Agent", prompt="Hi", instructions="Help.")
    paused = admin.run(graph("start>llm>end start>agent>end", llm=llm, agent=agent))
    pass_hours(2)
    limit(admin, 9)
    assert ended(admin, paused)["status"] == "completed"


def test_a_childs_wait_for_a_budget_puts_off_its_parents_timeout_and_a_wait_for_a_person_does_not(admin, pass_hours):
    limit(admin, 0)
    child = line(node("SubFlow", flow=line(LLM)), asks(), asks(), asks())
    execution = admin.run(line(node("SubFlow", flow=child, timeout_seconds=3600)))
    pass_hours(2)
    limit(admin, 9)
    admin.until(execution, lambda now: [asked["kind"] for asked in now["waiting"]] == ["input"])
    assert admin.answer(execution)["status"] == "paused"
    pass_hours(2)
    admin.answer(execution)
    assert ended(admin, execution)["error_code"] == "timeout"


def test_a_parents_timeout_does_not_come_while_its_child_still_waits_for_a_budget(admin, pass_hours):
    limit(admin, 0)
    parent = node("SubFlow", flow=line(LLM), timeout_seconds=3600)
    execution = admin.run(graph("start>parent>end start>ask>end", parent=parent, ask=asks()))
    pass_hours(2)
    assert admin.answer(execution)["status"] == "paused"
    limit(admin, 9)
    assert ended(admin, execution)["status"] == "completed"


def test_steps_go_on_when_the_month_ends(admin, monkeypatch):
    admin.run(line(LLM))
    limit(admin, 1)
    monkeypatch.setattr(months, "end_of", lambda month: datetime.now(UTC) + timedelta(seconds=0.3))
    execution = admin.until(admin.start(line(LLM)), lambda now: now["waiting"])
    DailyTotal.objects.update(day=months.current() - timedelta(days=1))
    assert ended(admin, execution)["status"] == "completed"


def test_a_step_goes_on_if_the_budget_is_raised_just_before_its_wait_opens(admin, monkeypatch):
    limit(admin, 0)
    used_up = metering.meter.used_up

    def raised_meanwhile(spender):
        if found := used_up(spender):
            limit(admin, 9)
        return found

    monkeypatch.setattr(metering.meter, "used_up", raised_meanwhile)
    execution = ended(admin, admin.start(line(LLM)))
    assert (execution["status"], len(admin.events(execution, "node_waiting"))) == ("completed", 1)


def test_a_worker_releases_the_steps_that_a_process_died_before_releasing(admin):
    limit(admin, 0)
    paused = admin.run(line(LLM))
    Budget.objects.update(usd=1)
    waits.release_all()
    assert ended(admin, paused)["status"] == "completed"


def test_a_map_starts_no_more_children_while_they_wait_and_ends_when_the_budget_is_removed(admin, model):
    budget = limit(admin, 0)
    paused = admin.run(line(node("Map", items=str(list(range(24))), flow=line(LLM), concurrency=8)))
    assert len(paused["waiting"]) == 8
    assert qadra("flow", "show", paused["id"])[1].count(USED_UP) == 1
    admin.call("DELETE", f"/budgets/{budget['id']}")
    assert (len(ended(admin, paused)["state"]["n1"]), len(model.requests)) == (24, 24)


def test_a_waiting_execution_can_be_cancelled_and_its_fork_waits_anew(admin, model):
    limit(admin, 1)
    paused = admin.run(line(LLM, LLM))
    assert admin.cancel(paused)["waiting"] == []
    forked = fork(admin, paused, paused["seq"], state={"edited": True})
    assert forked["waiting"][0]["kind"] == "budget"
    limit(admin, 9)
    assert (ended(admin, forked)["status"], len(model.requests)) == ("completed", 2)


def test_a_retry_of_a_step_that_waited_and_then_failed_is_held_to_the_budget_again(admin, model):
    model.replies = [Reply(status=400)]
    limit(admin, 0)
    execution = admin.run(line(LLM))
    limit(admin, 9)
    assert ended(admin, execution)["status"] == "failed"
    limit(admin, 0)
    retried = retry(admin, execution)
    assert retried["waiting"][0]["kind"] == "budget"
    limit(admin, 9)
    assert ended(admin, retried)["status"] == "completed"


def test_an_execution_that_waited_makes_a_flow_test_that_does_not(admin):
    limit(admin, 0)
    again = admin.run(flow := admin.save(line(LLM, node("Agent", prompt="Hi", instructions="Help."))))
    limit(admin, 1)
    admin.until(again, lambda now: [asked["node_id"] for asked in now["waiting"]] == ["n2"])
    limit(admin, 99)
    case = admin.post(f"/flows/executions/{ended(admin, again)['id']}/save-test", {"name": "It waited"})
    assert "budget" not in str(case)
    limit(admin, 0)
    assert qadra("flow", "test", flow["name"])[0] == 0


def test_an_agent_waits_between_turns_and_repeats_nothing(admin, own, ledger, model):
    own("note")
    limit(admin, 1)
    model.replies = [[note("one")], "Booked."]
    run = public.ask("helper", "Book it.")
    assert (run["status"], run["waits_for_budget"].startswith(USED_UP)) == ("running", True)
    limit(admin, 9)
    done = run_ended(admin, run)
    assert (done["answer"], done["waits_for_budget"], ledger.entries) == ("Booked.", None, ["one"])
    assert [step["name"] for step in done["trace"]].count("think") == len(model.requests) == 2


def test_the_supervisor_and_its_agents_wait_and_go_on(admin, database, model):
    database()
    model.default = by_step()
    limit(admin, 0)
    run = ask(admin, "supervisor", expect=None)
    assert (run["waits_for_budget"].startswith(USED_UP), model.requests) == (True, [])
    limit(admin, 99)
    done = run_ended(admin, run)
    assert (done["answer"], {each["status"] for each in done["findings"]}) == (
        "The conclude step's reply.",
        {"completed"},
    )


def test_cancelling_an_agent_nodes_run_ends_its_wait_and_calls_no_model(admin, model):
    limit(admin, 0)
    paused = admin.run(line(node("Agent", prompt="Hi", instructions="Help.")))
    [run] = admin.get("/runs")["results"]
    admin.post(f"/runs/{run['id']}/cancel")
    assert ("cancelled" in ended(admin, paused)["error"], model.requests) == (True, [])


def test_a_chat_says_why_its_reply_waits_and_then_gives_it(admin, user):
    limit(admin, 0)
    chat = user.post("/conversations")["id"]
    user.post(f"/conversations/{chat}/messages", {"content": "Hello"})
    assert USED_UP in visit(user).get(f"/chat/{chat}/").words
    limit(admin, 9)
    eventually(lambda: "A reply from the model." in visit(user).get(f"/chat/{chat}/").words)


def test_a_check_of_claims_cannot_wait_so_it_is_refused(admin):
    limit(admin, 0)
    assert admin.post("/knowledge/claims", {"claims": ["It is so."]}, expect=402)["message"].startswith(USED_UP)


def test_commands_return_at_the_pause_and_say_how_to_go_on(transactional_db):
    assert qadra("flow", "import", "--examples")[0] == 0
    qadra("budget", "set", "--usd", 0)
    for command in (["flow", "run", "ticket-triage", "--answer", "{}"], ["ask", "ops", "Why?"]):
        code, printed = qadra(*command)
        assert (code, USED_UP in printed, "qadra budget set" in printed) == (3, True, True), printed
    qadra("budget", "remove")
    assert qadra("flow", "resume", printed.split()[-1])[0] == 0
