"""A tool's rule says which of its calls need an approval. `payments` has each call that was really made."""

import io
import time
from dataclasses import replace
from threading import Event
from types import SimpleNamespace

import pytest
from django.core.management import call_command

from agents.public import OutcomeUnknown, Tool, ToolError
from agents.tools import permits, rules
from qadra.core.errors import Invalid
from tests.agents.conftest import _quick, ask, ended, own, told  # noqa: F401
from tests.crashes import lose_worker, opened
from tests.flows.test_retry import retry
from tests.graphs import graph, line, node
from tests.pages.conftest import visit
from tests.services import eventually
from tests.tools.conftest import call, register  # noqa: F401

POLICY = "/admin/agents/toolrule/"
AGAIN = {"attempts": 2, "backoff_seconds": 0}


@pytest.fixture
def payments(register):  # noqa: F811
    """`pay` writes. Its argument `then` makes it hang until `gate` opens, fail, or lose its reply."""
    book = SimpleNamespace(made=[], gate=Event())

    async def run(call):
        book.made.append(call.arguments.get("amount"))
        match call.arguments.get("then"):
            case "hangs":
                await opened(book.gate)
            case "fails":
                raise ToolError("it was declined")
            case "is lost":
                raise OutcomeUnknown("the reply was lost")
        return "paid"

    options = {"arguments": {"type": "object"}, "may_be_trusted": True, "surely_writes": True}
    book.tool = Tool(name="pay", description="Pays.", run=run, **options)
    register(book.tool, replace(book.tool, name="pay_fast", seconds=0.05))
    yield book
    book.gate.set()


def rule(admin, tool="pay", *, expect=200, **changes):
    return admin.call("PATCH", f"/tools/{tool}", changes, expect=expect)


def pays(amount=1, then=None, **data):
    return node("Tool", tool="pay", arguments={"amount": amount, "then": then}, **data)


def qadra_tool(*arguments):
    call_command("tool", *arguments, stdout=(printed := io.StringIO()))
    return printed.getvalue().strip()


def pending(approver):
    return approver.get("/approvals?status=pending")["results"]


def test_an_expression_spares_some_calls_and_one_that_fails_asks(admin, operator, approver, payments):
    rule(admin, approval="arguments.amount > 500 or untrusted")
    assert call(operator, "pay", amount=500) == "paid"
    for arguments, why in (
        ({"amount": 501}, "holds"),
        ({"amount": "1"}, "failed: cannot compare"),
        ({"amount": None}, "failed: cannot compare"),
        ({}, 'failed: "arguments.amount" is not set'),
    ):
        refusal = call(operator, "pay", expect=403, **arguments)
        assert (refusal["code"], why in refusal["message"]) == ("approval_required", True)
    asked = operator.post("/approvals", {"tool": "pay", "arguments": {"amount": 501}})
    assert asked["asked_because"] == "The rule `arguments.amount > 500 or untrusted` holds."
    call(operator, "pay", amount=501, approval_id=approver.post(f"/approvals/{asked['id']}/approve")["id"])
    for expression in ("arguments.amount", "arguments.amount and untrusted", "'no'", "null", "1 / 0 > 1"):
        rule(admin, approval=expression)
        assert "failed" in call(operator, "pay", amount=0, expect=403)["message"]
    assert payments.made == [500, 501]


def test_an_expression_reads_the_target_and_the_agent(admin, operator):
    rule(admin, "sql_query", approval="target != 'demo' or agent == 'data'")
    assert call(operator, "sql_query", "demo", sql="SELECT 1")["rows"] == [[1]]
    assert call(operator, "sql_query", "demo", agent="data", sql="SELECT 1", expect=403)["code"] == "approval_required"


def test_a_rule_is_checked_when_it_is_saved_and_only_an_admin_saves_one(admin, operator, outsider, payments):
    for expression, cause in (
        ("arguments.amount >", "cannot be read"),
        ("amount > 500", '"amount", which is not set'),
        ("untrustd", 'did you mean "untrusted"'),
        ("Never", 'did you mean "never"'),
        (" ", "is empty"),
        ("untrusted or " * 200 + "true", "2,000 characters"),
    ):
        assert cause in rule(admin, approval=expression, expect=400)["message"]
    for tool in ("restart_container", "demo_refund"):
        for change in ({"approval": "untrusted"}, {"approval": "never"}, {"read_only": True}):
            assert "always needs an approval" in rule(admin, tool, expect=400, **change)["message"]
    rule(admin, aproval="never", expect=400)
    rule(admin, "pya", approval="never", expect=404)
    rule(operator, approval="never", expect=403)
    rule(outsider, approval="never")
    assert call(operator, "pay", expect=403)["code"] == "approval_required"


def test_the_command_and_the_admin_change_one_part_of_a_rule_and_leave_the_rest(admin, operator, payments):
    assert qadra_tool("set", "pay", "--approval", "untrusted") == "pay needs an approval when `untrusted`."
    assert qadra_tool("set", "pay", "--disabled").endswith("`untrusted`. It is turned off.")
    assert "turned off" in call(operator, "pay", expect=403)["message"]
    with pytest.raises(SystemExit):
        qadra_tool("set", "pay")
    browser, path = visit(admin), f"{POLICY}?tool=pay"
    assert "which is not set" in browser.submit(path, browser.fill(path, approval_when="amount > 5")).words
    assert "Tick “Needs approval”" in browser.submit(path, browser.fill(path, risky=[])).words
    saved = browser.submit(path, browser.fill(path, enabled="on", trusted_source="on"))
    assert "pay needs approval when untrusted trusted source" in saved.words
    rules.require_approval_again(admin.tenant.pk, ["pay"])
    [now] = [tool for tool in admin.get("/tools?search=PAYS")["results"] if tool["name"] == "pay"]
    assert (now["approval"], now["trusted_source"], now["enabled"]) == ("always", False, True)


def test_the_admin_searches_a_long_list_of_tools_in_pages(admin, register, payments):  # noqa: F811
    register(*(replace(payments.tool, name=f"op_{n}", description=f"Of kind{n % 4}.") for n in range(1200)))
    browser = visit(admin)
    found = browser.get(f"{POLICY}?q=op_+KIND3")
    assert "300 tools" in found.words
    following = browser.get(POLICY + found.page.select_one(".paginator a")["href"])
    first, second = ([row.text for row in each.page.select("#result_list tbody th")] for each in (found, following))
    assert first + second == [f"op_{n}" for n in range(3, 1200, 4)][: 2 * len(first)]
    assert "0 tools" in browser.get(f"{POLICY}?q=%00<&p=x").words


def test_a_rule_gives_nobody_a_role(admin, user, payments):
    for approval in ("untrusted", "never"):
        rule(admin, approval=approval)
        assert call(user, "pay", expect=403)["code"] == "tool_refused"


def test_a_node_asks_only_when_the_rule_holds(admin, operator, approver, payments):
    rule(admin, approval="arguments.amount > 500")
    paused = operator.run(line(pays(5), pays(900)))
    assert (paused["status"], payments.made) == ("paused", [5])
    approver.post(f"/approvals/{pending(approver)[0]['id']}/approve")
    assert (operator.rested(paused)["output"]["n2"], payments.made) == ("paid", [5, 900])


def test_a_calls_own_result_does_not_count_against_it_and_no_read_voids_an_approval(
    admin, operator, approver, payments
):
    rule(admin, approval="untrusted or arguments.amount > 500")
    assert operator.run(line(pays(5)))["status"] == "completed"
    waits, reads = pays(900), node("Tool", tool="host_snapshot")
    flow = graph("start>waits>end start>later>reads>end", waits=waits, later=node("Wait", seconds=0.05), reads=reads)
    paused = operator.run(flow)
    approver.post(f"/approvals/{pending(approver)[0]['id']}/approve")
    assert (operator.rested(paused)["status"], payments.made) == ("completed", [5, 900])


@pytest.mark.parametrize("approval", ["never", "untrusted"])
def test_a_nodes_write_is_not_repeated_after_a_crash_until_someone_approves(
    admin, operator, approver, payments, approval
):
    rule(admin, approval=approval)
    started = operator.start(line(pays(then="hangs", retry=AGAIN)))
    eventually(lambda: payments.made)
    lose_worker()
    failed = operator.rested(started)
    assert (failed["error_code"], payments.made) == ("outcome_unknown", [1])
    assert [each["outcome"] for each in operator.get("/tools/calls")["results"]] == ["unknown"]
    payments.gate.set()
    again = retry(operator, failed)
    [asked] = pending(approver)
    assert ("unknown outcome" in asked["asked_because"], payments.made) == (True, [1])
    approver.post(f"/approvals/{asked['id']}/approve")
    assert (operator.rested(again)["status"], payments.made) == ("completed", [1, 1])


def test_a_node_tries_a_write_again_only_if_it_surely_failed(admin, operator, payments):
    rule(admin, approval="never")
    assert operator.run(line(pays(1, "fails", retry=AGAIN)))["error_code"] == "tool_failed"
    assert operator.run(line(pays(2, "is lost", retry=AGAIN)))["error_code"] == "outcome_unknown"
    assert operator.run(line(pays(3, "hangs", retry=AGAIN, timeout_seconds=0.5)))["error_code"] == "outcome_unknown"
    assert payments.made == [1, 1, 2, 3]


def test_a_child_that_is_started_again_asks_before_it_repeats_a_write(admin, operator, approver, payments):
    rule(admin, approval="never")
    operator.save(line(pays(1, "is lost")), name="loses")
    operator.save(line(pays(2), node("Tool", tool="nothing")), name="fails-later")
    operator.save(line(pays(3, "fails")), name="is-declined")
    ended = [operator.run(line(node("SubFlow", flow=name, retry=AGAIN))) for name in ("loses", "fails-later")]
    assert ([each["status"] for each in ended], payments.made) == (["paused", "paused"], [1, 2])
    assert ["may have made this write" in each["asked_because"] for each in pending(approver)] == [True, True]
    assert operator.run(line(node("SubFlow", flow="is-declined", retry=AGAIN)))["error_code"] == "tool_failed"
    assert operator.run(line(node("Map", items="range(2)", flow=line(pays(4)))))["status"] == "completed"
    assert payments.made == [1, 2, 3, 3, 4, 4]


def test_a_call_that_its_effect_refuses_leaves_a_trace(operator, register, payments):  # noqa: F811
    def effect(call):
        raise Invalid("nobody is paid that much")

    register(replace(payments.tool, name="pay_checked", effect=effect))
    operator.post("/approvals", {"tool": "pay_checked"}, expect=400)
    assert "nobody is paid" in operator.run(line(node("Tool", tool="pay_checked")))["error"]
    assert [each["outcome"] for each in operator.get("/tools/calls")["results"]] == ["refused", "refused"]


def test_a_node_that_has_asked_asks_again_whatever_the_rule_has_become(admin, operator, approver, payments):
    paused = operator.run(line(pays(then="is lost", retry=AGAIN)))
    rule(admin, approval="never")
    approver.post(f"/approvals/{pending(approver)[0]['id']}/approve")
    [again] = eventually(lambda: pending(approver))
    assert (operator.rested(paused)["status"], payments.made) == ("paused", [1])
    assert "unknown outcome" in again["asked_because"]


def test_a_timeout_is_unknown_unless_an_admin_says_that_the_tool_only_reads(admin, operator, payments):
    rule(admin, "pay_fast", approval="never")
    assert call(operator, "pay_fast", then="hangs", expect=502)["code"] == "outcome_unknown"
    rule(admin, "pay_fast", read_only=True)
    assert call(operator, "pay_fast", then="hangs", expect=502)["code"] == "tool_failed"


def test_never_declares_a_tool_read_only_unless_it_is_known_or_said_to_write(admin, payments, register):  # noqa: F811
    register(replace(payments.tool, name="search", surely_writes=False))
    assert not rule(admin, approval="never")["read_only"]
    steps = [{"approval": "never"}, {"approval": "untrusted"}, {"approval": "never"}, {"approval": "always"}]
    steps += [{"approval": "never", "read_only": False}, {"approval": "never"}]
    assert [rule(admin, "search", **step)["read_only"] for step in steps] == [True] + [False] * 5


@pytest.mark.parametrize("files_and_stops", [False, True])
def test_an_agent_asks_only_when_the_rule_holds(admin, operator, approver, payments, own, model, files_and_stops):  # noqa: F811
    own("pay", files_and_stops=files_and_stops)
    rule(admin, approval="arguments.amount > 500")
    model.replies[:] = [[("pay", {"amount": 5})], [("pay", {"amount": 900})]]
    run = ask(operator, "helper")
    [asked] = pending(approver)
    assert (payments.made, asked["arguments"]) == ([5], {"amount": 900})
    assert [step["name"] for step in run["trace"] if step["kind"] == "tool"] == ["use_tool", "request_approval"]


def test_a_turns_calls_start_in_order_however_long_each_rule_takes(admin, operator, payments, model, monkeypatch):
    def slow_for_the_first(caller, name, target, arguments, permit=permits.permit):
        time.sleep(0.1 * (arguments["amount"] == 900))
        return permit(caller, name, target, arguments)

    monkeypatch.setattr(permits, "permit", slow_for_the_first)
    rule(admin, approval="arguments.amount > 500")
    model.replies[:] = [[("pay", {"amount": amount}) for amount in (900, 5, 901)]]
    paused = operator.run(line(node("Agent", prompt="Pay.", tools=["pay"])))
    shown = [event["data"]["about"] for event in operator.events(paused, "call_started")]
    assert [about["input"]["amount"] for about in shown if about.get("tool")] == [900, 5, 901]


def test_a_resumed_agent_keeps_to_what_it_did_and_follows_the_new_rule_from_then_on(
    admin, operator, approver, payments, own, model,  # noqa: F811
):  # fmt: skip
    own("pay")
    rule(admin, approval="arguments.amount > 500")
    model.replies[:] = [[("pay", {"amount": amount})] for amount in (5, 900, 901)]
    run = ask(operator, "helper")
    rule(admin, approval="arguments.amount < 500")
    approver.post(f"/approvals/{pending(approver)[0]['id']}/reject")
    assert (ended(operator, run)["status"], payments.made, pending(approver)) == ("completed", [5, 901], [])


@pytest.mark.parametrize("approval", ["never", "untrusted"])
def test_an_agents_write_is_not_repeated_after_a_crash(admin, operator, payments, model, approval):
    rule(admin, approval=approval)
    model.replies[:] = [[("pay", {"amount": 5, "then": "hangs"})]]
    started = operator.start(line(node("Agent", prompt="Pay.", tools=["pay"])))
    eventually(lambda: payments.made)
    lose_worker()
    assert (operator.rested(started)["status"], payments.made) == ("completed", [5])
    assert "The outcome is unknown" in told(model)


def test_an_agents_write_is_not_repeated_after_its_run_is_cancelled(admin, operator, payments, model):
    rule(admin, approval="never")
    model.replies[:] = [[("pay", {"amount": 5, "then": "hangs"})]]
    started = operator.start(line(node("Agent", prompt="Pay.", tools=["pay"], retry=AGAIN)))
    eventually(lambda: payments.made)
    operator.post(f"/runs/{operator.get('/runs')['results'][0]['id']}/cancel")
    assert (operator.rested(started)["status"], payments.made) == ("completed", [5])


def test_a_failed_reply_that_has_written_is_not_retried_and_the_next_is_told(admin, operator, payments, own, model):  # noqa: F811
    own("pay")
    rule(admin, approval="never")
    model.replies[:] = [[("pay", {"amount": 5})], ""]
    messages = f"/conversations/{operator.post('/conversations', {'agent': 'helper'})['id']}/messages"
    failed = operator.post(messages, {"content": "Pay."})
    assert operator.post(f"{messages}/{failed['id']}/retry", expect=409)["code"] == "already_acted"
    operator.post(messages, {"content": "And now?"})
    assert 'The call of pay with {"amount": 5} was made, and its outcome is: succeeded' in told(model)


def test_the_ops_agent_does_not_take_a_write_without_approval_for_a_source(admin, operator, payments, model):
    rule(admin, approval="never", agents=["ops"])
    assert (ask(operator, "ops")["status"], payments.made) == ("completed", [])
