import pytest

from flows import public
from flows.nodes import registry
from qadra import connections
from qadra.core.errors import NotFound
from tests.graphs import asks, line, node


def test_a_program_starts_answers_and_cancels(operator, user):
    operator.save(line(asks("name")), name="greet")
    first, second = public.start("greet", {"a": 1}), public.start("greet", user="uma")
    assert public.get(first, wait=60)["status"] == "paused"
    with pytest.raises(NotFound):
        public.answer(first, {"name": "Ann"}, user="uma")
    public.answer(first, {"name": "Ann"})
    public.cancel(second, user="uma")
    assert public.get(first, wait=60)["output"] == {"a": 1, "name": "Ann"}
    assert public.get(second)["status"] == "cancelled"


class Relay(public.Node):
    """Sends a request, as another package's node would."""

    result = "the reply's status"

    connection: str | None = None
    url: str = ""
    method: str = "GET"

    def run(self, step):
        send = public.connect(self, step).send if self.connection else public.send

        async def call():
            return step.done((await send(public.Request(url=self.url, method=self.method))).status)

        return call()


def test_a_packages_node_gets_round_neither_the_policy_nor_the_address_check(operator, service, settings, monkeypatch):
    def outcome(**options):
        execution = operator.run(line(node("Relay", **options)))
        return execution["error"] or execution["output"]["n1"]

    monkeypatch.setattr(registry, "_registered", list(registry._registered))
    registry.register(Relay)
    try:
        connections.save(operator.tenant, "crm", service.url, options={"approve_writes": True})
        connections.save(operator.tenant, "engine", service.url, kind="docker")
        assert (outcome(connection="crm"), outcome(url=service.url)) == (200, 200)
        assert "must pass the tool policy" in outcome(connection="crm", method="POST")
        assert "must pass the tool policy" in outcome(connection="engine")
        settings.QADRA_HTTP_ALLOW = []
        assert "private, loopback or link-local" in outcome(url=service.url)
        assert len(service.requests) == 2
    finally:
        monkeypatch.undo()
        registry.register()
