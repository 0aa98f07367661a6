"""Outbound requests through a real proxy, which adds a `Via` header to what it passes on."""

import socket

import pytest

from qadra import connections
from tests import services
from tests.flows.test_http_node import call
from tests.graphs import asks, line
from tests.knowledge.test_web import look_up
from tests.notices.conftest import settled
from tests.standins.base import Reply
from tests.standins.mcp_server import Tracker
from tests.standins.search import SearXNG
from tests.tools import conftest as tools
from tests.tools.test_mcp_tools import FIND, connect, trust


class Tinyproxy(services.Server):
    def command(self):
        config = f"Listen 127.0.0.1\nPort {self.port}\nBasicAuth qadra proxypassword\nLogLevel Connect\n"
        (self.folder / "config").write_text(config)
        return [services.program("tinyproxy"), "-d", "-c", "config"]

    def log(self):
        return (self.folder / "log").read_text()


@pytest.fixture
def proxy(settings):
    server = Tinyproxy().start()
    settings.QADRA_HTTP_PROXY, settings.QADRA_NO_PROXY = f"http://qadra:proxypassword@127.0.0.1:{server.port}", []
    yield server
    server.remove()


def were_proxied(server):
    return ["tinyproxy" in request.headers.get("Via", "") for request in server.requests]


def test_http_and_notices_go_through_it(admin, service, settings, proxy):
    settings.QADRA_URL = "https://qadra.example"
    admin.post("/notices/hooks", {"name": "chat", "url": f"{service.url}/chat"})
    admin.run(line(asks()))
    settled()
    assert "proxypassword" not in str(call(admin, url=service.url)["output"])
    assert were_proxied(service) == [True, True]
    assert not any("Proxy-Authorization" in request.headers for request in service.requests)


def test_research_and_mcp_go_through_it(operator, settings, proxy):
    with SearXNG() as search, Tracker() as tracker:
        settings.SEARXNG_URL = search.url
        assert look_up(operator)["status"] == "completed"
        assert set(were_proxied(search)) == {True}
        connect(tracker.url)
        trust(FIND)
        assert tools.call(operator, FIND, number=7) == {"title": "Checkout is slow"}
        assert f"POST {tracker.url}" in proxy.log()


def test_the_address_is_judged_first_on_a_redirect_too(operator, service, settings, proxy):
    settings.QADRA_HTTP_ALLOW = []
    assert "private, loopback" in call(operator, url=service.url)["error"]
    connections.save(operator.tenant, "crm", service.url)
    service.replies["/"] = [Reply(status=302, headers={"Location": f"http://localhost:{service.server_port}/inner"})]
    assert "private, loopback" in call(operator, connection="crm")["error"]
    assert ([request.path for request in service.requests], "/inner" in proxy.log()) == (["/"], False)


def test_a_name_that_cannot_be_judged_is_not_handed_to_the_proxy(operator, service, settings, proxy, monkeypatch):
    def look_up_all_but_localhost(host, *arguments, real=socket.getaddrinfo, **options):
        if host == "localhost":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up_all_but_localhost)
    assert "cannot be looked up here" in call(operator, url=f"http://localhost:{service.server_port}")["error"]
    assert not service.requests


@pytest.mark.parametrize("entry", ["127.0.0.1", "127.0.0.0/8"])
def test_a_listed_host_is_reached_directly(operator, service, settings, proxy, entry):
    settings.QADRA_NO_PROXY = [entry]
    call(operator, url=service.url)
    assert were_proxied(service) == [False]


def test_a_proxy_that_is_down_or_refuses_is_named_without_its_password(operator, service, settings, proxy):
    settings.QADRA_HTTP_PROXY = settings.QADRA_HTTP_PROXY.replace("proxypassword", "wrongpassword")
    refused = call(operator, url=service.url.replace("http:", "https:"))["error"]
    proxy.stop()
    down = call(operator, url=service.url)["error"]
    assert ("the proxy answered 40" in refused, "the proxy cannot be reached" in down) == (True, True)
    assert "wrongpassword" not in refused + down
