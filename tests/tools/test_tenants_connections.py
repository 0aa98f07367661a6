"""A connection that a tenant's admin made reaches no private address, file or socket, whatever its kind."""

import pytest

from qadra import connections
from qadra.connections import editing
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.core.models import Connection
from tests.standins.docker import Docker, DockerOnASocket
from tests.standins.mcp_server import Tracker
from tests.tools.conftest import allow, call, tenant
from tests.tools.test_mcp_tools import FIND, connect, trust

REFUSED = "only the system administrator can add a connection for it"


def try_out(name):
    return editing.test(Actor.system(tenant()), name).reply


def test_its_address_is_checked_at_every_call_and_every_test(operator, service, settings):
    with Tracker() as tracker, Docker() as engine:
        connect(tracker.url, is_trusted=False)
        trust(FIND)
        for kind, url in (("docker", engine.url), ("kubernetes", service.url), ("prometheus", service.url)):
            connections.save(tenant(), kind, url, kind=kind, is_trusted=False)
        targets = {"docker_read": "checkout", "kubernetes_read": "shop/checkout", "prometheus_query": "up"}
        for tool, value in targets.items():
            allow(tool, "it", value)
        assert (try_out("tracker"), try_out("docker")) == ("It offers 2 tools.", "Docker 27.3.1 answered.")
        settings.QADRA_HTTP_ALLOW = [engine.url.removeprefix("http://")]
        assert call(operator, "docker_read", "it")["status"] == "running"

        settings.QADRA_HTTP_ALLOW = []
        engine.requests.clear()
        assert REFUSED in call(operator, FIND, number=7, expect=502)["message"]
        for tool in targets:
            assert REFUSED in call(operator, tool, "it", expect=502)["message"]
        for name in ("tracker", "docker", "kubernetes", "prometheus"):
            with pytest.raises(QadraError, match=REFUSED):
                try_out(name)
        assert engine.requests + service.requests == []


def test_no_file_or_socket_is_opened_for_it_however_it_was_stored(transactional_db, service, tmp_path):
    (tmp_path / "token").write_text("token-of-this-machine")
    with DockerOnASocket(tmp_path / "engine") as engine:
        connections.save(tenant(), "engine", engine.url, kind="docker")
        connections.save(tenant(), "cluster", f"{service.url}?token_file={tmp_path}/token", kind="kubernetes")
        Connection.objects.update(is_trusted=False)
        for name, named in (("engine", "a socket"), ("cluster", "a file")):
            with pytest.raises(QadraError, match=f"names {named}, which only the system administrator's may"):
                try_out(name)
        assert engine.requests + service.requests == []
