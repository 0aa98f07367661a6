import json
import re
from functools import partial
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import presenters
from approvals.models import Approval
from qadra.core import members
from qadra.core.commands import PAUSED
from qadra.core.models import Member
from tests.api import at_once
from tests.approvals.test_nodes import RESTARTS, path_of, sign_off
from tests.flows.test_retry import fork, retry, seq_of
from tests.graphs import asks, graph, line, node
from tests.pages.conftest import visit
from tests.privacy import keep_to
from tests.tools.conftest import RESTART, approved, call
from tests.trust.tables import at_rest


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
    assert (
        first["outcome_summary"]["sentence"] == "Approved by fay. It waits for 1 more approval from the role finance."
    )
    assert [who.read(execution)["waiting"][0]["can_answer"] for who in (fay, fred)] == [False, True]
    assert [len(who.get("/flows/questions")["results"]) for who in (fay, fred)] == [0, 1]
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
    execution = operator.run(flow, {"sum": 1, "named": ["uma", "fred@example.COM"], "sender": "zed; Fay, FLO"})
    for who in (user, fay, flo):
        who.post(f"{path_of(execution)}/approve", expect=403)
        assert who.get("/flows/questions")["results"] == []
    assert len(fred.get("/flows/questions")["results"]) == 1
    assert fred.post(f"{path_of(execution)}/approve")["status"] == "approved"


def test_whoever_gave_the_first_of_two_sign_offs_cannot_give_the_second_even_in_a_fork(operator, finance):
    fay, fred, _ = finance
    first = node("Approval", role="finance", output_key="first")
    second = node("Approval", role="finance", not_by=["{{ first.decided_by }}"])
    execution = operator.run(graph("start>one:approved>two:approved>end", one=first, two=second))
    fred.post(f"{path_of(execution)}/approve")
    execution = operator.rested(execution)
    signed = seq_of(operator, execution, "node_completed", "one")
    for each in (execution, fork(operator, execution, signed)):
        assert fred.post(f"{path_of(each)}/approve", expect=403)["code"] == "not_assigned"
    edited = fork(operator, execution, signed, state={"first": {"decided_by": "fay"}})
    assert edited["waiting"][0]["node_id"] == "one"
    assert fay.post(f"{path_of(execution)}/approve")["status"] == "approved"


@pytest.mark.parametrize("option", [{"approvals": 2}, {"assignees": ["fay"]}, {"not_by": ["flo"]}])
def test_the_command_line_must_name_a_member_where_it_matters_who_approves(operator, finance, capsys, option):
    path = path_of(operator.run(sign_off(role="finance", **option), {"sum": 1}))
    command = partial(call_command, "approval", "approve", path.rpartition("/")[2], stdout=StringIO())
    with pytest.raises(SystemExit):
        command()
    assert "a member must approve it: name them with --as USER" in capsys.readouterr().err
    command("--as", "fay")
    assert [each["decided_by"] for each in operator.get(path)["decisions"]] == ["fay"]


def test_a_question_is_narrowed_likewise(operator, finance):
    fay, _, flo = finance
    execution = operator.run(line(asks(role="finance", not_by=["fay", 'x,"flo'])))
    fay.answer(execution, expect=403)
    assert [len(who.get("/flows/questions")["results"]) for who in finance] == [0, 1, 1]
    flo.answer(execution)
    assert operator.rested(execution)["status"] == "completed"


@pytest.mark.parametrize("names", [{"assignees": ["ada"]}, {"not_by": ["olive"]}])
def test_someone_left_out_of_a_question_cannot_answer_it_by_editing_a_fork(operator, admin, names):
    execution = operator.run(line(asks(**names), asks()))
    admin.answer(execution, {"agreed": False})
    forked = fork(operator, execution, seq_of(operator, execution, "node_completed", "n1"), state={"agreed": True})
    assert forked["waiting"][0]["node_id"] == "n1"


def leaves(who):
    Member.objects.filter(user=who.user).delete()


@pytest.mark.parametrize("option", [{"approvals": "{{ sum }}"}, {"not_by": "{{ null }}"}, {"remind_seconds": 600}])
def test_any_option_about_its_people_lists_the_decisions(operator, approver, option):
    execution = operator.run(sign_off(**option), {"sum": 1})
    approver.post(f"{path_of(execution)}/approve")
    assert [each["decided_by"] for each in operator.rested(execution)["output"]["sign"]["decisions"]] == ["april"]


def test_an_expiry_lists_the_approvals_that_were_given(operator, finance):
    execution = operator.run(sign_off(role="finance", approvals=2, expires_seconds=2), {"sum": 1})
    finance[0].post(f"{path_of(execution)}/approve")
    result = operator.until(execution, lambda now: now["completed_at"])["output"]["sign"]
    assert (result["status"], [each["decided_by"] for each in result["decisions"]]) == ("expired", ["fay"])
    assert operator.get(path_of(execution))["outcome_summary"]["sentence"] == "It expired with 1 of 2 approvals."


def test_a_saved_case_and_a_fork_keep_the_decisions_and_an_edited_fork_asks_everyone_again(operator, finance):
    flow = operator.save(sign_off(role="finance", approvals=2))
    execution = operator.run(flow, {"sum": 1})
    for who in finance[:2]:
        who.post(f"{path_of(execution)}/approve")
    done = operator.rested(execution)
    operator.post(f"/flows/executions/{done['id']}/save-test")
    leaves(finance[2])
    assert [case["passed"] for case in operator.post(f"/flows/{flow['id']}/test")["results"]] == [True]
    signed = seq_of(operator, done, "node_completed", "sign")
    assert fork(operator, done, signed)["output"] == done["output"]
    again = operator.get(path_of(fork(operator, done, signed, state={"sum": 9000})))
    assert (again["approvals"], again["decisions"]) == (2, [])


def test_a_step_fails_at_once_and_says_why_if_too_few_could_act(subtests, operator, user, finance, member):
    member("dee", "finance")
    User.objects.filter(username="dee").update(is_active=False)
    for flow, why in [
        (
            sign_off(role="finance", assignees=["uma"]),
            "nobody can decide this: uma does not hold the role finance",
        ),
        (sign_off(role="finance", assignees=["dee", "zed"]), "dee has been deactivated; zed is not a member"),
        (sign_off(role="finance", assignees="{{ [] }}"), '"assignees" came to no names'),
        (sign_off(role="operator", approvals=1), "olive requested it; no other member holds the role operator"),
        (sign_off(role="finance", approvals=3, not_by=["FAY"]), "needs 3 approvals, and only 2 members can"),
        (line(asks(role="legal", not_by=["fay"])), "nobody can answer this: no member holds the role legal"),
        (line(asks(assignees=["fay"])), 'Names only narrow who may answer, so set "role"'),
    ]:
        with subtests.test(why):
            failed = operator.run(flow, {"sum": 1})
            assert (failed["error_code"], failed["waiting"]) == ("nobody_can_decide", [])
            assert why in failed["error"]
    assert not Approval.objects.exists()


def test_a_retry_goes_on_once_the_role_is_granted(operator, member):
    failed = operator.run(sign_off(role="legal", approvals=1), {"sum": 1})
    member("lee", "legal")
    assert retry(operator, failed)["waiting"][0]["problem"] is None


def test_unless_it_counts_or_names_people_it_waits_and_says_that_nobody_can_decide(operator, member):
    asking = operator.run(line(asks(role="legal", remind_seconds=600)))
    assert asking["waiting"][0]["problem"].startswith("Nobody can answer this")
    execution = operator.run(sign_off(role="legal", remind_seconds=600), {"sum": 1})
    why = "Nobody can decide this: no member holds the role legal. An admin can give someone the role legal."
    assert execution["waiting"][0]["problem"] == operator.get(path_of(execution))["problem"] == why
    member("lee", "legal")
    assert operator.read(execution)["waiting"][0]["problem"] is None


def test_it_says_so_when_its_people_have_left(operator, finance):
    fay, fred, flo = finance
    signing = operator.run(sign_off(role="finance", approvals=2), {"sum": 1})
    asking = operator.run(line(asks(role="finance", assignees=["flo"])))
    fay.post(f"{path_of(signing)}/approve")
    leaves(fred)
    leaves(flo)
    assert "fay has approved it already; no other member" in operator.get(path_of(signing))["problem"]
    assert "flo is not a member" in operator.read(asking)["waiting"][0]["problem"]


def test_it_says_so_when_it_is_withheld_from_all_who_hold_the_role(operator, approver):
    execution = operator.run(sign_off(), {"sum": 1})
    keep_to(operator, {"id": execution["waiting"][0]["wait_id"]})
    assert "april may not read all that it draws on" in operator.get(path_of(execution))["problem"]


def test_names_from_data_do_not_reach_those_who_are_left_out(operator, finance):
    fay, _, flo = finance
    execution = operator.run(sign_off(role="finance", assignees=["{{ who }}"]), {"sum": 1, "who": "flo"})
    leaves(flo)
    refusal = fay.post(f"{path_of(execution)}/approve", expect=403)
    seen = [refusal, fay.get(path_of(execution)), fay.read(execution), fay.events(execution)]
    assert seen[1]["withheld"]
    assert seen[1]["problem"]
    assert not re.search(r"\bflo\b", json.dumps(seen))


def test_a_tools_rule_names_who_signs_and_its_node_lists_them(operator, admin, finance, docker):
    fay, fred, _ = finance
    page = "/admin/agents/toolrule/?tool=restart_container"
    rule = {"enabled": "on", "agents": "ops", "roles": "operator", "approver_role": "finance", "approvals": 4}
    visit(admin).submit(page, rule)
    assert operator.post("/approvals", RESTART, expect=409)["code"] == "nobody_can_decide"
    assert operator.run(line(RESTARTS))["error_code"] == "nobody_can_decide"
    for bad in ({"approvals": 0}, {"approvals": 101}, {"approver_role": "two words"}):
        admin.call("PATCH", "/tools/restart_container", bad, expect=400)
    changed = admin.call("PATCH", "/tools/restart_container", {"approvals": 2})
    assert (changed["approver_role"], changed["approvals"]) == ("finance", 2)
    execution = operator.run(graph("start>act act>end act:rejected>end_no", act=RESTARTS))
    fay.post(f"{path_of(execution)}/approve")
    fred.post(f"{path_of(execution)}/reject")
    assert [each["status"] for each in operator.rested(execution)["output"]["act"]["decisions"]] == [
        "approved",
        "rejected",
    ]


def test_someone_with_only_a_custom_role_signs_a_call_in_the_inbox(operator, admin, member, docker):
    lee = visit(member("lee", "legal"))
    admin.call("PATCH", "/tools/restart_container", {"approver_role": "legal"})
    execution = operator.run(line(RESTARTS))
    assert "restart_container on checkout" in lee.get("/inbox/").text
    lee.submit(f"{path_of(execution)}/decide/", {"decision": "approve"})
    assert (operator.rested(execution)["status"], docker.restarted) == ("completed", ["checkout"])


def test_an_approval_does_not_outlast_a_change_of_its_tools_role(operator, approver, admin, docker):
    approval_id = approved(operator, approver)
    admin.call("PATCH", "/tools/restart_container", {"approver_role": "finance"})
    refusal = call(operator, "restart_container", "checkout", agent="ops", approval_id=approval_id, expect=403)
    assert (refusal["code"], docker.restarted) == ("approval_mismatch", [])
    assert "now asks for 1 approval from the role finance" in summary(approver, f"/approvals/{approval_id}")[1]


def summary(who, path):
    found = who.get(path)["outcome_summary"]
    return found["tone"], found["sentence"]


def test_an_approval_says_what_came_of_its_action(operator, approver, admin, docker):
    path = f"/approvals/{(approval_id := approved(operator, approver))}"
    assert summary(approver, path) == ("info", "Approved by april. Nothing runs until an operator makes the call.")
    call(operator, "restart_container", "checkout", agent="ops", approval_id=approval_id)
    assert summary(approver, path) == ("success", "Approved by april. The action ran and succeeded.")

    execution = operator.run(graph("start>act act>end act:error>end_no", act=RESTARTS))
    admin.call("PATCH", "/tools/restart_container", {"enabled": False})
    approver.post(f"{path_of(execution)}/approve")
    assert operator.rested(execution)["status"] == "completed"
    tone, sentence = summary(approver, path_of(execution))
    assert tone == "danger"
    assert re.fullmatch("Approved by april, but nothing ran: .*turned off.*", sentence)


def test_why_a_flow_failed_after_its_sign_off_is_only_for_those_who_may_see_it(operator, approver):
    fails = graph("start>sign sign:approved>pay pay>end", sign=node("Approval"), pay=node("Wait", until="{{ when }}"))
    execution = operator.run(fails, {"when": "hush"})
    approver.post(f"{path_of(execution)}/approve")
    operator.rested(execution)
    assert summary(approver, path_of(execution)) == ("danger", "Approved by april. The flow then failed.")
    assert "hush" in summary(operator, path_of(execution))[1]


def test_more_approvals_of_every_kind_take_no_more_queries(operator, approver, docker):
    def queries():
        approved(operator, approver)
        operator.run(line(RESTARTS))
        keep_to(approver, {"id": operator.run(sign_off(approvals=1), {"sum": 1})["waiting"][0]["wait_id"]})
        approver.post(f"{path_of(operator.run(sign_off(), {'sum': 1}))}/reject")
        at_rest()
        actor, rows = members.actor_for(approver.user), list(Approval.objects.all())
        with CaptureQueriesContext(connection) as made:
            presenters.approvals(actor, rows)
        return len(made)

    assert queries() == queries()


def test_the_admin_never_finds_a_target_that_is_withheld(operator, approver, admin, docker):
    keep_to(admin, operator.post("/approvals", RESTART))
    found = {
        words: [
            len(visit(who).get(f"/admin/approvals/approval/?q={words}").context["cl"].result_list)
            for who in (admin, approver)
        ]
        for words in ("checkout", "restart", "restart+checkout")
    }
    assert found == {"checkout": [1, 0], "restart": [1, 1], "restart+checkout": [1, 0]}


def test_the_admin_draws_a_sign_offs_markdown_and_keeps_its_values_as_text(operator, approver):
    sign = node("Approval", message="Pay this?\n\n| To |\n|---|\n| {{ to }} |")
    execution = operator.run(graph("start>sign:approved>end", sign=sign), {"to": "[x](https://x.example)"})
    [link] = visit(approver).get("/admin/approvals/approval/").page.select("#result_list tbody th a")
    [cell] = visit(approver).get(link["href"]).page.select(".prompt td")
    assert (link.text, cell.text, cell.a) == ("Pay this?", execution["input"]["to"], None)


def test_the_commands_say_that_nobody_can_decide(embedded):
    file = embedded.write("pay.json", {"name": "pay", "flow_data": sign_off(role="legal")})
    ran = embedded.run("flow", "run", file, "--input", '{"sum": 1}', expect=PAUSED)
    for printed in (ran.stdout, embedded.run("approval", "list").stdout):
        assert "Nobody can decide this" in printed
