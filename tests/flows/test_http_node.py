import json

import pytest

from qadra import connections
from tests.graphs import line, node
from tests.standins.base import Reply
from tests.standins.service import Service

AWKWARD = 'say "hi"\nor/not?&{{ 7 * 7 }} é'


def call(api, input=None, **config):
    return api.run(line(node("Http", **config)), input)


@pytest.mark.parametrize(
    "body",
    [
        {"json": {"text": "{{ v }}", "n": "{{ n }}"}},
        {"json": '{"text": "{{ v }}", "n": "{{ n }}"}'},
        {"body": '{"text": "{{ v }}", "n": "{{ n }}"}', "headers": {"content-type": "application/json"}},
        {"body": '{"text": "{{ v }}", "n": "{{ n }}"}'},
    ],
)
def test_quotes_and_newlines_arrive_intact_in_a_json_body(operator, service, body):
    call(operator, {"v": AWKWARD, "n": 3}, url=service.url, method="POST", **body)
    assert service.requests[0].json() == {"text": AWKWARD, "n": 3}


def test_values_are_escaped_for_their_place_in_a_url_or_a_header(operator, service):
    url = service.url + "/a/{{ v }}?q={{ v }}"
    call(operator, {"v": AWKWARD}, url=url, query={"r": "{{ v }}"}, headers={"X-Note": "{{ v }}"})
    [request] = service.requests
    assert (request.path.count("/"), request.query) == (2, {"q": [AWKWARD], "r": [AWKWARD]})
    assert request.headers["X-Note"].startswith('say "hi"%0Aor')


def test_a_nul_or_a_lone_surrogate_from_outside_is_replaced(operator, service):
    service.replies["/"] = [Reply(b'{"a": "x\\u0000y\\ud800"}', headers={"Content-Type": "application/json"})]
    done = call(operator, {"given": "\x00"}, url=service.url)
    assert (done["output"]["n1"]["body"], done["output"]["given"]) == ({"a": "x\ufffdy\ufffd"}, "\ufffd")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_is_refused_unless_it_is_allowed(operator, service, settings, host):
    settings.QADRA_HTTP_ALLOW = []
    assert "QADRA_HTTP_ALLOW" in call(operator, url=f"http://{host}:{service.server_port}")["error"]
    assert not service.requests


def test_a_connections_credentials_reach_its_origin_and_nothing_else(operator, service, settings):
    settings.QADRA_HTTP_ALLOW = []
    connections.save(operator.tenant, "crm", f"{service.url}/v2", headers={"X-Key": "hunter2hunter2"})
    done = call(operator, url="/people", connection="crm")
    assert (service.requests[0].path, service.requests[0].headers["X-Key"]) == ("/v2/people", "hunter2hunter2")
    assert "hunter2" not in json.dumps([done, operator.events(done)])

    with Service() as other:
        assert "leads elsewhere" in call(operator, url=other.url, connection="crm")["error"]
        service.replies["/v2/away"] = [Reply(status=302, headers={"Location": other.url})] * 2
        assert "QADRA_HTTP_ALLOW" in call(operator, url="/away", connection="crm")["error"]
        settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
        call(operator, url="/away", connection="crm")
        assert ["X-Key" in request.headers for request in other.requests] == [False]


def test_what_a_connection_sends_that_is_no_secret_stays_in_a_reply(operator, service):
    connections.save(operator.tenant, "crm", service.url, headers={"Api-Version": "2030-01-31"}, plain=["api-version"])
    assert call(operator, connection="crm")["output"]["n1"]["body"]["headers"]["Api-Version"] == "2030-01-31"


def test_a_host_with_its_port_can_be_filled_in(operator, service):
    assert call(operator, {"at": service.url.removeprefix("http://")}, url="http://{{ at }}/a")["status"] == "completed"


def test_another_tenants_connection_is_not_there(operator, outsider, service):
    connections.save(outsider.tenant, "crm", service.url)
    assert 'no connection "crm"' in call(operator, connection="crm")["error"]


def test_only_those_with_a_connections_role_may_save_a_flow_that_uses_it(operator, member, service):
    connections.save(operator.tenant, "bank", service.url, roles=["finance"])
    nested = line(node("SubFlow", flow=line(node("Http", connection="bank"))))
    assert "finance" in operator.post("/flows", {"name": "pay", "flow_data": nested}, expect=403)["message"]
    assert operator.run(member("fay", "operator", "finance").save(nested))["status"] == "completed"


@pytest.mark.parametrize("kind", ["mcp", "docker", "kubernetes"])
def test_a_connection_that_offers_risky_tools_is_refused(operator, service, kind):
    connections.save(operator.tenant, "shop", service.url, kind=kind)
    flow = line(node("Http", connection="shop", method="POST", url="/refund", json={"method": "tools/call"}))
    [warning] = operator.post("/flows/validate", {"flow_data": flow})["problems"]
    assert "use a Tool node" in warning["message"]
    assert "use a Tool node" in operator.run(flow)["error"]
    assert not service.calls("/refund")
