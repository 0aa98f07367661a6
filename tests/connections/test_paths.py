"""A URL's path can be a key, as a Slack webhook's is. It is used, and never shown or stored in the clear."""

from importlib import import_module

import pytest
from django.apps import apps
from django.core import serializers

from qadra import connections
from qadra.connections import urls
from tests.flows.test_http_node import call
from tests.graphs import line, node
from tests.pages.conftest import root, visit  # noqa: F401
from tests.standins.mcp_server import Tracker
from tests.tools import conftest as tools
from tests.tools.test_mcp_tools import CLOSE, FIND, connect, trust
from tests.tools.test_policy import command

KEY = "Xq7Lm2Vt9Rb4Nc8Kd"


def tables_that_hold(text):
    models = (model for model in apps.get_models() if model._meta.managed)
    return [model._meta.label for model in models if text in serializers.serialize("json", model._base_manager.all())]


def test_a_key_in_a_path_is_sent_and_is_nowhere_to_be_read(root, service):  # noqa: F811
    added = command("connection", "add", "slack", f"{service.url}/services/T01/B02/{KEY}")
    done = call(root, connection="slack", method="POST")
    assert service.requests[0].path == f"/services/T01/B02/{KEY}"
    assert done["output"]["n1"]["body"]["path"] == "/services/T01/B02/[redacted]"
    assert added["address"].startswith(f"{service.url}/[hidden-")
    pages = ("connection/", f"connection/{added['id']}/change/", "auditentry/")
    shown = [visit(root).get(f"/admin/core/{page}").content.decode() for page in pages]
    assert all("slack" in page for page in shown)
    assert KEY not in str([shown, root.get("/connections"), command("connection", "list")])
    assert tables_that_hold(KEY) == []


@pytest.mark.parametrize(("path", "plain"), [("/api/v2", []), ("/mcp/", []), ("/teams/Finance2030", ["path"])])
def test_a_common_path_or_one_declared_plain_is_shown(operator, path, plain):
    url = f"https://crm.example{path}"
    assert connections.save(operator.tenant, "crm", url, plain=plain).address == url


def test_an_approval_outlives_new_credentials_and_not_a_new_hidden_path(operator, approver):
    with Tracker(f"/{KEY}") as tracker:
        connect(tracker.url, "an-old-token")
        connect(tracker.url)
        request = {"agent": None, "tool": CLOSE, "target": None, "arguments": {"number": 7}}
        first, second = (tools.approved(operator, approver, **request) for _ in range(2))
        connect(tracker.url, roles=["operator"])
        tools.call(operator, CLOSE, number=7, approval_id=first)
        connect(f"{tracker.url}-of-another-account")
        connect(tracker.url)
        tools.call(operator, CLOSE, number=7, approval_id=second, expect=403)
        assert tracker.closed == [7]


def test_upgrading_hides_stored_paths_and_keeps_open_approvals_and_listings(operator, approver, monkeypatch):
    with Tracker(f"/{KEY}") as tracker:
        with monkeypatch.context() as as_released:
            as_released.setattr(urls, "address", lambda url, **_: urls.location(url))
            connect(tracker.url, plain=None)
            connections.save(operator.tenant, "gone", f"https://hooks.example/{KEY}").delete()
        trust(FIND)
        paused = operator.run(line(node("Tool", tool=CLOSE, arguments={"number": 7})))
        unused = tools.approved(operator, approver, agent=None, tool=CLOSE, target=None, arguments={"number": 8})
        assert {"core.AuditEntry", "approvals.Approval", "flows.Entry"} < set(tables_that_hold(KEY))

        import_module("agents.migrations.0004_hide_paths").hide_paths(apps, None)

        assert tables_that_hold(KEY) == []
        command("tool", "refresh", "tracker")
        assert tools.call(operator, FIND, number=7) == {"title": "Checkout is slow"}
        approver.post(f"/approvals/{paused['waiting'][0]['wait_id']}/approve")
        assert operator.rested(paused)["status"] == "completed"
        tools.call(operator, CLOSE, number=8, approval_id=unused)
        assert tracker.closed == [7, 8]
