"""Which parts of a connection are secret, and that none of them comes back in a reply."""

import html
import json
from io import StringIO
from urllib.parse import quote

import pytest
from django.core.management import call_command

from qadra import connections
from qadra.core.errors import Invalid
from qadra.core.models import Connection
from tests.flows.test_http_node import call
from tests.pages.conftest import root, visit  # noqa: F401
from tests.standins.base import Reply
from tests.standins.docker import Docker
from tests.standins.mcp_server import TOKEN, Tracker
from tests.tools import conftest as tools
from tests.tools.test_mcp_tools import trust
from tests.tools.test_policy import command, names

SECRET = 'a/b"c&d é-zebra'
AS_JSON = {"Content-Type": "application/json"}


def echoed(api):
    """The headers that the service got, as the execution holds them."""
    return call(api, connection="crm")["output"]["n1"]["body"]["headers"]


def as_released(connection):
    Connection.objects.filter(pk=connection.pk).update(plain=None)


def test_every_header_of_a_new_connection_is_secret_unless_it_is_declared_plain(operator, service):
    headers = ["X-Access: let-me-in-please", "X-License: AAAA-BBBB-CCCC", "Api-Version: 2030-01-31"]
    flags = [part for header in headers for part in ("--header", header)]
    command("connection", "add", "crm", service.url, *flags, "--plain", "api-version")
    seen = echoed(operator)
    assert [seen["X-Access"], seen["X-License"], seen["Api-Version"]] == ["[redacted]", "[redacted]", "2030-01-31"]
    assert service.requests[0].headers["X-Access"] == "let-me-in-please"


@pytest.mark.parametrize(
    ("of_the_connection", "sent"),
    [({}, "shop.example"), ({"X-Access": SECRET}, None), ({"X-Access": SECRET, "host": "crm.example"}, "crm.example")],
)
def test_a_node_cannot_send_secrets_under_another_host(operator, service, of_the_connection, sent):
    connections.save(operator.tenant, "crm", service.url, headers=of_the_connection)
    execution = call(operator, connection="crm", headers={"Host": "shop.example"})
    assert [request.headers["Host"] for request in service.requests] == ([sent] if sent else [])
    assert sent or "set it on the connection" in execution["error"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply({"key": SECRET}),
        Reply({SECRET: True}),
        Reply(json.dumps({"key": SECRET}).replace("/", "\\/").replace("&", "\\u0026").encode(), headers=AS_JSON),
        Reply({"message": f"Unknown key {SECRET}"}, 401),
        Reply(f"<p>{html.escape(SECRET)}</p>".encode()),
        Reply(SECRET.encode("utf-16"), headers={"Content-Type": "text/plain; charset=utf-16"}),
        Reply(headers={"X-Next": f"/page?key={quote(SECRET, safe='')}"}),
    ],
    ids=["value", "key", "escaped", "error", "html", "utf-16", "header"],
)
def test_a_secret_is_redacted_however_the_service_spells_it(operator, service, reply):
    connections.save(operator.tenant, "crm", f"{service.url}?license={quote(SECRET, safe='')}")
    service.replies["/"] = [reply]
    done = call(operator, connection="crm")
    stored = json.dumps([done, operator.events(done)])
    assert ("[redacted]" in stored, "zebra" in stored) == (True, False)


def test_a_secret_that_comes_back_as_a_number_leaves_the_json_valid(operator, service):
    connections.save(operator.tenant, "crm", service.url, headers={"X-Pin": "4711081500"})
    service.replies["/"] = [Reply({"pin": 4711081500, "count": 3})]
    assert call(operator, connection="crm")["output"]["n1"]["body"] == {"pin": "[redacted]", "count": 3}


def test_a_value_too_short_to_redact_is_named_when_it_is_saved(transactional_db):
    add = ("connection", "add", "crm", "https://crm.example", "--header", "X-Pin: 4711", "--header", "X-Plan: pro")
    call_command(*add, "--plain", "X-Plan", stdout=StringIO(), stderr=(warned := StringIO()))
    [warning] = warned.getvalue().splitlines()
    assert '"X-Pin" is shorter than 8 characters' in warning
    assert "4711" not in warning


def test_a_plain_part_that_the_connection_lacks_is_refused_without_being_quoted(operator):
    with pytest.raises(Invalid, match=r"this connection has: X-Key$") as refused:
        connections.save(operator.tenant, "crm", "https://crm.example", headers={"X-Key": "x"}, plain=["X-Key: hush"])
    assert "hush" not in refused.value.message


def test_a_stored_connection_keeps_its_rule_and_is_flagged_until_it_is_reviewed(operator, service):
    headers = {"X-Access": "let-me-in-please", "X-Api-Key": "key-of-the-crm", "Api-Version": "2030-01-31"}
    as_released(connections.save(operator.tenant, "crm", service.url, headers=headers))
    assert [echoed(operator)[name] for name in headers] == ["let-me-in-please", "[redacted]", "2030-01-31"]
    [listed] = command("connection", "list")["results"]
    assert listed["warnings"] == ["it needs review, as these are not redacted from a reply: X-Access, Api-Version"]

    assert command("connection", "review", "crm", "--plain", "Api-Version")["warnings"] == []
    assert [echoed(operator)[name] for name in headers] == ["[redacted]", "[redacted]", "2030-01-31"]


def test_in_the_admin_only_a_real_review_clears_the_flag(root, service):  # noqa: F811
    headers = {"X-Access": "let-me-in-please", "Api-Version": "2030-01-31"}
    as_released(stored := connections.save(root.tenant, "crm", service.url, headers=headers))
    browser, path = visit(root), f"/admin/core/connection/{stored.pk}/change/"

    def saves(**changes):
        inputs = browser.get(path).page.select("#connection_form input[name]:not([type=checkbox], [type=submit])")
        form = {each["name"]: each.get("value", "") for each in inputs}
        return browser.submit(path, form | {"kind": "http"} | changes).words

    assert "It needs review" in saves(roles="operator")
    assert "crm needs review" in browser.get("/admin/core/connection/").words
    assert "needs review" not in saves(not_secret="Api-Version")
    assert [echoed(root)[name] for name in headers] == ["[redacted]", "2030-01-31"]


@pytest.mark.parametrize(("plain", "topic"), [([], "[redacted]"), (["X-MCP-Toolsets"], "pull_requests")])
def test_a_tools_name_is_never_redacted_and_its_result_follows_the_same_rule_as_http(operator, plain, topic):
    def list_pull_requests() -> dict[str, str]:
        return {"topic": "pull_requests", "token": TOKEN}

    with Tracker() as tracker:
        tracker.server.add_tool(list_pull_requests)
        headers = {"Authorization": f"Bearer {TOKEN}", "X-MCP-Toolsets": "pull_requests"}
        connections.save(operator.tenant, "git", tracker.url, kind="mcp", headers=headers, plain=plain)
        assert "git__list_pull_requests" in names(operator)
        trust("git__list_pull_requests")
        assert tools.call(operator, "git__list_pull_requests") == {"topic": topic, "token": "[redacted]"}


def test_what_an_ops_tool_reads_is_scrubbed_too_even_across_the_frames_of_a_log(operator, monkeypatch):
    monkeypatch.setattr("tests.standins.docker.LOG", [(1, b"gateway saw let-me-"), (1, b"in-please\n")])
    with Docker() as engine:
        connections.save(operator.tenant, "engine", engine.url, kind="docker", headers={"X-Access": "let-me-in-please"})
        tools.allow("docker_read", "checkout")
        assert "gateway saw [redacted]" in str(tools.call(operator, "docker_read", "checkout"))
