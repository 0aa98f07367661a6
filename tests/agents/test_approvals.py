"""An agent waits for the approval of a risky call, and then goes on."""

from threading import Event

import pytest

from agents.builtin import context
from agents.models.custom_agents import Agent
from agents.models.tools import ToolRule
from flows.engine import leases
from qadra import connections
from tests.agents.conftest import (
    BROKEN,
    COUNT,
    ask,
    decide,
    document,
    ended,
    note,
    offered,
    refund,
    steps,
    streamed,
    told,
)
from tests.agents.test_conversations import say, talk
from tests.flows.test_retry import fork, retry
from tests.graphs import asks, graph, line, node, sets
from tests.notices.conftest import mail, public_url, settled  # noqa: F401
from tests.pages.conftest import visit
from tests.services import eventually

SUPPORT = node("Agent", prompt="Help them", instructions="Be of help.", tools=["note", "refund"])


def pending(approver):
    found = approver.get("/approvals?status=pending")["results"]
    return {approval["arguments"].get("entry"): approval for approval in found}


def test_ask_returns_at_the_pause_and_the_approved_call_is_made_once(operator, approver, own, ledger, model):
    own("refund")
    model.replies = [[refund(7)], "Refunded."]
    run = ask(operator, "helper")
    [approval] = pending(approver).values()
    assert (run["status"], run["approvals"]) == ("running", [{"id": approval["id"], "tool": "refund", "target": ""}])
    assert (approval["arguments"], approval["reason"], ledger.calls) == ({"entry": 7}, "It came broken.", [])
    assert "reason" in offered(model)["refund"]["parameters"]["required"]
    assert not leases.held()
    decide(operator, approval["id"], expect=403)
    operator.post(
        "/tools/refund/execute",
        {"agent": "helper", "arguments": {"entry": 7}, "approval_id": approval["id"]},
        expect=403,
    )

    decide(approver, approval["id"])
    run = ended(operator, run)
    assert (run["answer"], ledger.entries, len(model.requests)) == ("Refunded.", [7], 2)
    assert '{"booked":7}' in told(model)
    assert [name for name, _ in steps(run)] == ["think", "request_approval", "use_tool", "think"]
    assert run["trace"][1]["output"] == {
        "approval_id": approval["id"],
        "status": "approved",
        "decided_by": "april",
        "comment": "",
    }
    assert approver.get(f"/approvals/{approval['id']}")["outcome"] == "succeeded"
    assert operator.get(f"/runs/{run['id']}/eval")["passed"]


def test_the_approvals_of_a_turn_open_together_and_each_call_goes_on_by_itself(operator, approver, ledger, model):
    model.replies = [[refund(1), note(2), refund(3), refund(4)], "Done."]
    execution = operator.run(line(SUPPORT))
    asked = pending(approver)
    assert (execution["status"], sorted(asked), ledger.entries) == ("paused", [1, 3, 4], [2])
    decide(approver, asked[4]["id"])
    assert (len(operator.rested(execution)["waiting"]), ledger.entries) == (2, [2, 4])
    decide(approver, asked[3]["id"], "reject", "Too old.")
    decide(approver, asked[1]["id"])
    result = operator.rested(execution)["output"]["n1"]
    results = [each["content"] for each in model.requests[1].json()["messages"] if each["role"] == "tool"]
    assert results == [
        '{"booked":1}',
        '{"booked":2}',
        "Not run: april rejected it. Their comment: Too old.",
        '{"booked":4}',
    ]
    assert (result["answer"], ledger.entries) == ("Done.", [2, 4, 1])
    assert [approval["id"] for approval in result["approvals"]] == [asked[entry]["id"] for entry in (1, 3, 4)]


def test_an_expiry_is_told_to_the_model_and_waiting_is_not_the_runs_time(operator, own, ledger, model, settings):
    own("refund")
    ask(operator, "helper")  # so that no import counts against the limit
    settings.QADRA_AGENT_SECONDS, settings.QADRA_APPROVAL_SECONDS = 2, 2.5
    model.replies = [[refund(7)], "It could not be done."]
    run = ended(operator, ask(operator, "helper"))
    assert (run["answer"], ledger.calls) == ("It could not be done.", [])
    assert "expired" in told(model)


def test_the_policy_and_the_membership_are_checked_when_the_call_is_made(member, approver, own, ledger, model):
    own("refund")
    model.replies = [[refund(1)], [refund(2)], "I could not."]
    leaver, stayer = member("lee", "operator"), member("sam", "operator")
    first, second = ask(leaver, "helper"), ask(stayer, "helper")
    leaver.user.memberships.all().delete()
    decide(approver, first["approvals"][0]["id"])
    assert ended(stayer, first)["error_code"] == "not_a_member"
    Agent.objects.update(tools=[])
    decide(approver, second["approvals"][0]["id"])
    assert (ended(stayer, second)["answer"], ledger.calls) == ("I could not.", [])
    assert 'may not use the tool "refund"' in told(model)


@pytest.mark.parametrize("in_flow", [False, True])
def test_cancelling_a_paused_run_closes_its_approvals(operator, approver, own, ledger, model, in_flow):
    own("refund")
    model.replies = [[refund(1), refund(2)]]
    started = operator.run(line(SUPPORT)) if in_flow else ask(operator, "helper")
    [run] = operator.get("/runs")["results"]
    cancelled = operator.post(f"/runs/{run['id']}/cancel")
    assert (cancelled["status"], len(cancelled["approvals"]), pending(approver)) == ("cancelled", 2, {})
    assert (operator.rested(started)["status"], len(model.requests)) == ("failed" if in_flow else "cancelled", 1)


def test_a_retry_keeps_an_approved_call_and_a_fork_from_before_it_asks_again(operator, approver, ledger, model):
    model.replies = [[refund(1)], BROKEN, "Done.", "Done again."]
    execution = operator.run(line(SUPPORT))
    decide(approver, pending(approver)[1]["id"])
    done = retry(operator, failed := operator.rested(execution))
    assert (done["output"]["n1"]["answer"], ledger.entries, len(model.requests)) == ("Done.", [1], 3)
    run = operator.get(f"/runs/{done['output']['n1']['run_id']}")
    assert ([status for _, status in steps(run)], run["usage"]["total_tokens"]) == (["completed"] * 4, 18)

    [decided] = [each for each in operator.events(failed, "call_completed") if each["data"]["key"].endswith("approval")]
    assert (fork(operator, failed, decided["seq"])["status"], list(pending(approver)), ledger.entries) == (
        "paused",
        [1],
        [1],
    )


def test_an_agent_from_before_files_and_stops_until_its_admin_says_otherwise(admin, own, ledger, model):
    own("note", "refund", files_and_stops=True)
    model.replies = [[note(1), ("refund", {"entry": 2}), note(3)], "Filed.", [refund(4)]]
    run = ask(admin, "helper")
    assert (run["status"], [step["tool"] for step in run["trace"]]) == (
        "completed",
        [None, "note", "refund", "note", None],
    )
    assert "reason" not in offered(model)["refund"]["parameters"]["properties"]
    form = {"name": "helper", "instructions": "Help.", "tools": ["refund"], "max_turns": 4}
    visit(admin).submit(f"/admin/agents/agent/{Agent.objects.get().pk}/change/", form)
    assert ask(admin, "helper")["status"] == "running"


def test_the_assistant_waits_unless_the_tools_rule_is_from_before(admin, ledger, model):
    rule = {"tenant": admin.tenant, "tool": "refund", "risky": True, "agents": ["assistant"]}
    ToolRule.objects.create(**rule, assistant_files_and_stops=True)
    model.replies = [[("refund", {"entry": 1})], "Filed.", [refund(2)]]
    assert say(admin, talk(admin))["status"] == "completed"
    page = "/admin/agents/toolrule/?tool=refund"
    assert "without waiting" in visit(admin).get(page).words
    visit(admin).submit(page, {"enabled": "on", "agents": ["assistant"]})
    assert say(admin, talk(admin))["status"] == "running"


def test_a_chat_shows_the_request_and_then_the_rest_of_the_reply(operator, approver, own, ledger, model):
    own("refund")
    model.replies = [[refund("order 7")], "It is refunded."]
    events = streamed(
        operator, f"{(conversation := talk(operator, agent='helper'))}/messages", {"content": "Refund it"}
    )
    reply, page = events[-1]["data"], f"/chat/{conversation.rpartition('/')[2]}/"
    assert [(each["data"]["name"], each["data"]["status"]) for each in events if each["event"] == "step"] == [
        *(("think", "running"), ("think", "completed"), ("request_approval", "running"))
    ]
    assert reply["status"] == "running"
    assert all(words in visit(operator).get(page).words for words in ("order 7", "It came broken.", "This waits for"))
    decide(approver, reply["run"]["approvals"][0]["id"], comment="Fine.")
    ended(operator, reply["run"])
    assert all(words in visit(operator).get(page).words for words in ("april approved", "Fine.", "It is refunded."))


def test_deleting_a_conversation_withdraws_its_request(operator, approver, own, ledger, model):
    own("refund")
    model.replies = [[refund(1)]]
    say(operator, conversation := talk(operator, agent="helper"))
    operator.call("DELETE", conversation)
    assert pending(approver) == {}


READINGS = [("knowledge_search", {"query": "bonus"}), ("sql_query", {"target": "payroll", "sql": COUNT})]


@pytest.fixture
def tess(member, database, own, ledger):
    """An operator who may read a document and a database that are only for finance."""
    reader = member("tess", "operator", "finance")
    database("payroll", roles=["finance"])
    document(reader, "Pay", "The bonus is a zebra.", roles=["finance"])
    own("knowledge_search", "sql_query", "refund")
    return reader


@pytest.mark.parametrize(
    ("reading", "files_and_stops"), [*zip(READINGS, (False, False), strict=True), (READINGS[0], True)]
)
def test_a_request_reaches_only_those_who_may_read_what_the_agent_has(
    tess,
    member,
    operator,
    approver,
    model,
    mail,  # noqa: F811
    reading,
    files_and_stops,
):
    fay = member("fay", "approver", "finance")
    for each in (fay, approver):
        each.user.email = f"{each.user}@example.com"
        each.user.save()
    Agent.objects.update(files_and_stops=files_and_stops)
    model.replies = [[reading], [("refund", {"entry": "a zebra"})]]
    run = ask(tess, "helper")
    assert run["approvals"], run["error"]
    approval_id = run["approvals"][0]["id"]

    def seen_by(who):
        pages = ("/inbox/", f"/inbox/{approval_id}/", f"/admin/approvals/approval/{approval_id}/change/")
        paths = (
            "/approvals",
            "/runs",
            "/flows/questions",
            f"/flows/executions/{run['id']}",
            f"/flows/executions/{run['id']}/events",
        )
        shown = [visit(who).get(page).content for page in pages] + [who.send("GET", path).content for path in paths]
        return b"zebra" in b"".join(shown)

    assert [seen_by(who) for who in (tess, fay, approver, operator)] == [True, True, False, False]
    settled()
    assert mail.recipients == ["fay"]
    decide(approver, approval_id, expect=403)
    decide(fay, approval_id)


@pytest.mark.parametrize("reading", READINGS)
def test_if_no_approver_may_read_it_the_agent_says_so_at_once(tess, approver, model, reading):
    model.replies = [[reading], [refund(1)], "All done!"]
    run = ask(tess, "helper")
    assert (run["status"], run["approvals"], approver.get("/approvals")["results"]) == ("completed", [], [])
    assert "no other member with the role approver may read" in told(model)
    assert run["answer"].startswith("All done!\n\nI could not use refund: nobody was asked")


def test_a_conversation_carries_what_it_has_read_to_a_later_request(tess, approver, model):
    model.replies = [[READINGS[0]], "A zebra.", "Yes.", [refund("a zebra")], "Hm."]
    conversation = talk(tess, agent="helper")
    replies = [say(tess, conversation) for _ in range(3)]
    assert "nobody was asked" in replies[2]["content"]


def test_a_webhook_gets_no_text_that_some_of_its_role_may_not_read(tess, member, admin, model, service):
    member("fay", "approver", "finance")
    admin.post("/notices/hooks", {"name": "chat", "url": f"{service.url}/hook", "role": "approver", "with_text": True})
    model.replies = [[refund(1, "No secret.")], [READINGS[0]], [refund(2, "For the zebra.")]]
    for _ in range(2):
        ask(tess, "helper")
        settled()
    eventually(lambda: len(service.calls("/hook")) == 2)
    assert [bool(call.json()["prompt"]) for call in service.calls("/hook")] == [True, False]


@pytest.mark.parametrize("in_flow", [False, True])
def test_a_flow_that_it_starts_asks_only_those_who_may_read_what_it_has(tess, member, approver, model, in_flow):
    def escalate():
        model.replies = [[READINGS[0]], [("escalate", {"text": "a zebra"})], "Hm."]
        return tess.run(in_node) if in_flow else ask(tess, "helper")

    takes_text, asks_for_it = node("Start", inputs=[{"name": "text"}]), node("Approval", message="{{ text }}")
    tess.save(graph("start>ok:approved>end", start=takes_text, ok=asks_for_it), name="escalate")
    Agent.objects.update(tools=["knowledge_search", "run_flow"])
    in_node = line(node("Agent", prompt="Well?", tools=["knowledge_search", "escalate"]))
    escalate()
    assert "nobody was asked" in told(model)
    fay = member("fay", "approver", "finance")
    escalate()
    assert ["zebra" in str(who.get("/approvals")) for who in (fay, approver)] == [True, False]


def test_what_its_flow_read_from_a_restricted_service_restricts_its_request(tess, approver, model, service):
    connections.save(tess.tenant, "hr", service.url, roles=["finance"])
    model.replies = [[refund(1)], "Hm."]
    assert "nobody was asked" in tess.run(line(node("Http", connection="hr"), SUPPORT))["output"]["n2"]["answer"]


def test_deleting_an_open_connection_does_not_close_a_conversations_requests(operator, own, database, ledger, model):
    database(), own("sql_query", "refund")
    model.replies = [[("sql_query", {"target": "zoo", "sql": COUNT})], "Three.", [refund(1)]]
    say(operator, conversation := talk(operator, agent="helper"))
    operator.tenant.connections.all().delete()
    assert say(operator, conversation)["status"] == "running"


def test_a_chats_message_is_scrubbed_from_a_reason_for_all_but_its_owner(operator, approver, own, ledger, model):
    own("note", "refund")
    model.replies = [[note("United Kingdom")], [refund(1, "They said United Kingdom.")]]
    reply = say(operator, conversation := talk(operator, agent="helper"), "United Kingdom")
    assert pending(approver)[1]["reason"] == "They said [the question]."
    assert "[the question]" not in str(reply)
    assert "They said United Kingdom." in visit(operator).get(f"/chat/{conversation.rpartition('/')[2]}/").words


def test_a_request_that_opens_just_after_its_runs_cancel_is_withdrawn(operator, approver, ledger, model, monkeypatch):
    monkeypatch.setattr(context, "CANCEL_POLL_SECONDS", 3)
    cancelled = Event()
    model.default = lambda asked: cancelled.wait(30) and [refund(1)]
    execution = operator.start(line(SUPPORT))
    [run] = eventually(lambda: model.requests and operator.get("/runs")["results"])
    operator.post(f"/runs/{run['id']}/cancel")
    cancelled.set()
    assert (operator.until(execution, lambda now: now["completed_at"])["status"], pending(approver)) == ("failed", {})


def test_it_goes_on_with_the_prompt_that_it_began_with(operator, approver, ledger, model):
    model.replies = [[refund(1)], "Done."]
    agent = node("Agent", prompt="Refund {{ order.id }}", tools=["refund"])
    flow = graph("start>agent>end start>ask>swap>end2", agent=agent, ask=asks(), swap=sets(order="gone"))
    execution = operator.answer(operator.run(flow, {"order": {"id": 7}}), node_id="ask")
    decide(approver, pending(approver)[1]["id"])
    assert (operator.rested(execution)["status"], told(model).startswith("Refund 7")) == ("completed", True)


def test_agents_in_a_loop_and_in_a_map_each_make_their_own_call_once(operator, approver, ledger, model):
    model.default = lambda asked: (
        "Done." if (last := asked["messages"][-1])["role"] == "tool" else [refund(last["content"])]
    )
    agent = node("Agent", prompt="{{ item }}", tools=["refund"])
    each = node("Map", items=["c", "d"], flow=line(agent))
    execution = operator.run(
        graph("start>l:body>agent>l l:done>each>end", l=node("Loop", items=["a", "b"]), agent=agent, each=each)
    )
    while execution["status"] == "paused":
        decide(approver, execution["waiting"][0]["wait_id"])
        execution = operator.rested(execution)
    assert (execution["error"], sorted(ledger.entries)) == (None, list("abcd"))
    assert execution["usage"]["total_tokens"] == 8 * 18
