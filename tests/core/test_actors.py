from uuid import uuid4

import pytest
from django.core.management import call_command

from agents import public as agents
from approvals import public as approvals
from flows import public as flows
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.core.models import Tenant
from tests.graphs import asks, line


def test_only_the_system_actor_has_no_user_and_it_holds_every_role():
    tenant = Tenant(name="north")
    assert Actor.system(tenant).holds("finance")
    with pytest.raises(ValueError, match=r"Actor\.system"):
        Actor(tenant=tenant, user=None)


def test_an_empty_name_is_never_taken_for_the_system_administrator(operator, capsys):
    flow = operator.save(line(asks()))
    paused, approval = operator.run(flow)["id"], uuid4()
    for call in (
        lambda: flows.start(flow["name"], user=""),
        lambda: flows.get(paused, user=""),
        lambda: flows.answer(paused, {}, user=""),
        lambda: flows.cancel(paused, user=""),
        lambda: agents.ask("data", "How many?", user=""),
        lambda: approvals.approve(approval, user=""),
        lambda: approvals.reject(approval, user=None),
    ):
        with pytest.raises(QadraError, match=r"name is empty|has no member"):
            call()
    for *arguments, cause in (
        ("approval", "request", "docker_restart", "--as", "", "name is empty"),
        ("approval", "approve", str(approval), "--as", "", "name is empty"),
        ("knowledge", "search", "salaries", "--user", "", "name is empty"),
        ("trigger", "add", flow["name"], "nightly", "--cron", "0 0 * * *", "--as", "", "name the member"),
        ("token", "create", "", "cannot name a user"),
    ):
        with pytest.raises(SystemExit):
            call_command(*arguments)
        assert cause in capsys.readouterr().err
    assert [each["status"] for each in operator.get("/flows/executions")["results"]] == ["paused"]
