import pytest

from agents.tools import allowlists, registry
from qadra import connections
from qadra.core import members
from qadra.core.actors import Actor
from tests.standins.docker import Docker

RESTART = {"agent": "ops", "tool": "restart_container", "target": "checkout"}


def tenant(name="default"):
    return members.tenant_named(name, create=True)


def allow(tool, target, value="", *, within="default"):
    return allowlists.allow(Actor.system(tenant(within)), tool, target, value)


def call(member, tool, target=None, *, expect=None, agent=None, approval_id=None, **arguments):
    """The tool's result, or with `expect` the error."""
    body = {"agent": agent, "target": target, "arguments": arguments, "approval_id": approval_id}
    answer = member.post(f"/tools/{tool}/execute", body, expect=expect)
    return answer if expect else answer["result"]


def approved(operator, approver, **request):
    """The id of an approval of this request, which by default is to restart `checkout`."""
    approval = operator.post("/approvals", RESTART | request, expect=201)
    return approver.post(f"/approvals/{approval['id']}/approve")["id"]


@pytest.fixture
def docker(transactional_db):
    with Docker() as engine:
        connections.save(tenant(), "engine", engine.url, kind="docker")
        for tool in ("docker_read", "restart_container"):
            for container in ("checkout", "console"):
                allow(tool, container)
        yield engine


@pytest.fixture
def register(monkeypatch):
    """Registers tools for this test alone."""
    monkeypatch.setattr(registry, "_registered", [*registry._registered])
    yield registry.register
    registry.shared.cache_clear()
