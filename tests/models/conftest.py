import pytest

from tests.standins.model import ModelServer

KEY = "tenant-key-0123456789"


@pytest.fixture
def server(settings):
    """A model's server that no variable names, at an address that a tenant's admin may use."""
    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    with ModelServer() as running:
        yield running


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("qadra.llm.attempts.BACKOFF_SECONDS", (0.01,) * 3)


def connect(api, url, name="own", *, expect=201, **fields):
    defaults = {"provider": "openai-chat", "key": KEY, "models": ["small"]}
    return api.post("/connections", {"name": name, "kind": "model", "url": url, **defaults, **fields}, expect=expect)


def note_of(api, execution):
    return api.events(execution, "node_completed")[1]["data"].get("note")
