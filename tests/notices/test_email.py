import re

from django.utils import timezone

from approvals import requests
from flows.notices import outbox
from flows.notices.models import Notice
from qadra.core import members
from tests.graphs import asks, graph, line, node
from tests.notices.conftest import deliveries, settled
from tests.pages.conftest import visit
from tests.privacy import keep_to


def test_a_question_reaches_those_with_its_role_and_links_to_the_form(mail, operator, admin, member):
    fin, _, _ = member("fin", "finance"), member("fay", "finance"), member("far", "finance", tenant="elsewhere")
    flow = operator.save(line(asks(prompt="Pay Müller & Söhne?\n<b>Now</b>", role="finance")), name="Invoices")
    operator.run(flow)
    settled()
    assert mail.recipients == ["fay", "fin"]
    body = mail.messages[0].get_content()
    assert mail.messages[0]["Subject"] == "A question waits: Invoices"
    assert "> Pay Müller & Söhne?\r\n> <b>Now</b>" in body
    assert "Pay Müller" in visit(fin).get(re.search(r"https://qadra.example(\S+)", body)[1]).words


def test_a_question_for_no_role_goes_to_whoever_started_it_alone(mail, operator, user):
    user.run(operator.save(line(asks())))
    settled()
    assert mail.recipients == ["uma"]


def test_if_its_starter_cannot_answer_it_goes_to_the_operators_who_may_see_it(mail, operator, member):
    oscar, _, _ = member("oscar", "operator"), member("oona", "operator"), member("uma", "user")
    operator.answer(keep_to(oscar, operator.run(line(asks(role="operator"), asks(prompt="Private")))))
    settled()
    assert mail.recipients == ["oscar"]


def test_a_flows_approval_is_announced_once_and_never_to_its_requester(mail, admin, approver, operator):
    admin.run(graph("start>sign:approved>end", sign=node("Approval", message="Ship it?")))
    settled()
    assert mail.recipients == ["april"]
    assert mail.messages[0]["Subject"].startswith("An approval waits")


def test_an_approval_that_no_flow_waits_for_is_announced_too(mail, admin, approver, operator):
    action = requests.Action(agent="ops", tool="docker.restart", target="web", arguments={}, effect="Restart web")
    requests.create(members.actor_for(admin.user), action, asked_in=None, reason="It hangs")
    settled()
    assert mail.recipients == ["april"]
    assert mail.messages[0]["Subject"] == "An approval waits: docker.restart"
    assert "It hangs" in mail.messages[0].get_content()


def test_a_passing_refusal_is_retried_and_a_final_one_is_not(mail, admin, quick_retries):
    mail.refusals = ["451 Try later"]
    admin.run(line(asks()))
    settled()
    mail.refusals = ["550 No such mailbox"]
    admin.run(line(asks()))
    settled()
    refused, sent = deliveries(admin)
    assert (sent["status"], sent["attempts"], refused["status"], refused["attempts"]) == ("sent", 2, "failed", 1)
    assert "550 No such mailbox" in refused["error"]
    assert mail.recipients == ["ada"]


def test_a_question_with_assignees_goes_to_those_of_them_who_can_answer(mail, operator, member):
    member("oscar", "operator"), member("oona", "operator"), member("uma", "user")
    operator.run(line(asks(assignees=["Olive", "oscar", "uma"], timeout_seconds=3600)))
    settled()
    assert mail.recipients == ["olive", "oscar"]
    assert re.search(r"expires on .* at \d\d:\d\d UTC\..*it is assigned to you", mail.messages[0].get_content(), re.S)


def test_with_nothing_set_up_nothing_is_written(operator):
    assert operator.run(line(asks()))["status"] == "paused"
    assert not Notice.objects.exists()


def test_old_notices_are_forgotten(mail, admin):
    for _ in range(2):
        waiting = admin.run(line(asks()))["waiting"][0]["wait_id"]
    settled()
    Notice.objects.exclude(pk=waiting).update(created_at=timezone.now() - outbox.RETENTION)
    outbox.delete_old()
    assert [each["wait_id"] for each in deliveries(admin)] == [waiting]
