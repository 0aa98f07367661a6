"""The audit log, pruning, and the overview."""

import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from agents.models.conversations import Conversation, Message
from agents.models.runs import Run, RunStatus
from agents.runs import records
from agents.tools import rules
from flows.models import Entry, Execution
from qadra import connections
from qadra.core import members
from qadra.core.actors import Actor
from qadra.core.models import AuditEntry, Heartbeat
from qadra.operations import retention, workers
from tests.graphs import asks, line, node, sets
from tests.pages.conftest import visit
from tests.services import eventually

LONG_AGO = timezone.now() - timedelta(days=40)


def history(kind):
    entries = AuditEntry.objects.filter(kind=kind).order_by("created_at")
    return [(entry.who, entry.action, entry.changes) for entry in entries]


def test_the_admin_shows_who_changed_a_flow_or_a_role(admin, operator):
    flow = operator.save(line(), name="payroll")
    admin.call("PATCH", f"/flows/{flow['id']}", {"run_roles": ["finance"]})
    admin.call("PATCH", f"/flows/{flow['id']}", {"is_active": True})
    operator.call("DELETE", f"/flows/{flow['id']}")
    assert history("flow")[1:] == [("ada", "changed", {"run_roles": [None, '["finance"]']}), ("olive", "deleted", {})]

    visit(admin).post(f"/admin/core/member/{members.named(admin.tenant, 'olive').pk}/change/", {"built_in": "user"})
    words = visit(admin).get("/admin/core/auditentry/").words
    assert 'ada changed member olive in default roles: ["operator"] → ["user"]' in words
    assert "olive added flow payroll" in words


def test_a_policy_and_a_connection_are_recorded_and_a_secret_is_not(admin):
    for password in ("hunter22", "hunter22", "hunter33"):
        connections.save(admin.tenant, "crm", f"http://me:{password}@127.0.0.1/")
    rules.set_rule(Actor.system(admin.tenant), "docker_read", enabled=False, risky=False, agents=[], roles=[])
    assert history("connection")[1:] == [("command line", "changed", {"secret": ["hidden", "hidden"]})]
    assert history("tool policy")[0][2]["enabled"] == [None, False]
    assert "hunter" not in str(list(AuditEntry.objects.values()))


def test_passwords_emails_and_superusers_are_recorded_in_each_of_the_users_tenants(admin, user, member):
    page = f"/admin/core/member/{members.named(user.tenant, 'uma').pk}/change/"
    reset = visit(admin).post(page, {"built_in": "user", "email": "uma@acme.test", "new_password": "on"})
    old, new = reset.page.select_one(".secret").text, "a long new phrase"
    user.user.refresh_from_db()
    visit(user).post("/password/", {"old_password": old, "new_password1": new, "new_password2": new})
    call_command("user", "add", "uma", "--superuser")
    call_command("user", "remove", "uma")
    assert history("user") == [
        ("ada", "changed", {"email": ["", "uma@acme.test"]}),
        ("ada", "changed", {"password": [None, "hidden"]}),
        ("uma", "changed", {"password": ["hidden", "hidden"]}),
        ("command line", "changed", {"is_superuser": [False, True]}),
        ("command line", "changed", {"is_superuser": [True, False]}),
    ]

    member("ada", tenant="north")
    call_command("user", "password", "ada")
    shown_in = AuditEntry.objects.filter(kind="user", name="ada").values_list("tenant__name", flat=True)
    assert sorted(shown_in) == ["default", "north"]


def test_a_hash_that_is_renewed_at_sign_in_is_not_recorded_as_a_new_password(user, settings):
    password = members.set_password(user.user)
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.ScryptPasswordHasher", *settings.PASSWORD_HASHERS]
    assert Client().login(username="uma", password=password)
    assert (User.objects.get().password.startswith("scrypt"), len(history("user"))) == (True, 1)


def test_a_superuser_who_is_made_outside_any_tenant_is_recorded_in_the_default_one(admin, monkeypatch):
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", "a long new phrase")
    call_command("createsuperuser", "--noinput", "--username", "boss", "--email", "boss@acme.test")
    assert "command line added user boss" in visit(admin).get("/admin/core/auditentry/").words
    assert history("user")[0][2]["is_superuser"] == [None, True]


def age_everything():
    for model in (Execution, Run, Conversation, Message):
        model.objects.update(created_at=LONG_AGO)
    for model in (Execution, Run):
        model.objects.exclude(completed_at=None).update(completed_at=LONG_AGO)


def test_pruning_takes_what_finished_long_ago_and_nothing_that_waits(operator, monkeypatch, capsys):
    monkeypatch.setattr(retention, "BATCH", 2)
    child = operator.save(line(sets(a=1)))
    calls_child = node("SubFlow", flow=child["name"])
    done = [operator.run(line(calls_child)) for _ in range(3)]
    paused = operator.run(line(calls_child, asks()))
    asked = {"tenant": operator.tenant, "agent": "data", "question_length": 1}
    runs = [Run.objects.create(**asked, execution_id=id) for id in (None, None, paused["id"])]
    for run in runs[1:]:
        records.close(run.id, RunStatus.COMPLETED)
    chats = [operator.post("/conversations", {"flow_id": flow["id"]}) for flow in (child, operator.save(line(asks())))]
    for chat in chats:
        operator.post(f"/conversations/{chat['id']}/messages", {"content": "Hello"})
    age_everything()
    recent = operator.run(child)

    retention.prune_periodically()  # it is off by default
    call_command("prune", "--days", "30", "--json")
    assert json.loads(capsys.readouterr().out) == {"conversations": 1, "executions": 4, "runs": 1, "tool_calls": 0}
    assert {str(id) for id in Conversation.objects.values_list("pk", flat=True)} == {chats[1]["id"]}
    assert set(Run.objects.all()) == {runs[0], runs[2]}
    assert Execution.objects.count() == 4
    assert Entry.objects.values("execution").distinct().count() == 4
    assert not Entry.objects.exclude(execution__in=Execution.objects.all()).exists()
    operator.read(done[0], expect=404)
    assert operator.read(recent)["status"] == operator.answer(paused)["status"] == "completed"


def test_workers_prune_once_an_age_is_set(operator, settings):
    operator.run(line())
    age_everything()
    settings.QADRA_KEEP_DAYS = 30
    retention.prune_periodically()
    assert not Execution.objects.exists()
    with pytest.raises(SystemExit):
        call_command("prune", "--days", "0")


def test_the_overview_shows_what_waits_what_failed_and_whether_workers_live(operator, outsider, monkeypatch):
    operator.run(line(asks()))
    operator.run(operator.save(line(sets(a="{{ unset }}")), name="payroll"))
    eventually(Heartbeat.objects.exists)
    words = visit(operator).get("/admin/").words
    for shown in ("1 Questions waiting", "0 Approvals waiting", "1 Executions failed", "1 Workers alive", "payroll"):
        assert shown in words
    assert "0 Questions waiting" in visit(outsider).get("/admin/").words
    monkeypatch.setattr(workers, "LOST_AFTER", timedelta(0))
    assert "No worker is alive" in visit(operator).get("/admin/").words


def test_not_even_a_superuser_edits_the_audit_log(root):
    browser, page = visit(root), f"/admin/core/auditentry/{AuditEntry.objects.get(kind='member').pk}"
    assert browser.get(f"{page}/change/").status_code == 200
    for path in ("/admin/core/auditentry/add/", f"{page}/change/", f"{page}/delete/"):
        assert browser.post(path, {"post": "yes"}).status_code == 403
