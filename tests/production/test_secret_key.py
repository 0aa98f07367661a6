"""A secret key that changed without being rotated."""

import pytest
from django.test import Client

from qadra import connections
from qadra.operations import health, secret_key
from tests.triggers.conftest import add, call, firings

OTHER_KEY = "8f14e45fceea167a5a36dedd4bea2543c9f0f895fb98ab91"


@pytest.fixture
def readiness(monkeypatch):
    monkeypatch.setattr(health, "TIMEOUT", 60)
    monkeypatch.setattr(secret_key, "RECHECK_SECONDS", 1e-6)
    return lambda: Client().get("/health/ready")


def test_readiness_warns_until_the_earlier_key_is_given_and_names_no_secret(admin, settings, readiness):
    connections.save(admin.tenant, "payroll", "http://me:hunter22@127.0.0.1/")
    assert readiness().json()["warnings"] == {}
    old, settings.SECRET_KEY = settings.SECRET_KEY, OTHER_KEY
    reply = readiness()
    assert (reply.status_code, b"payroll" in reply.content) == (200, False)
    assert "QADRA_OLD_SECRET_KEYS" in reply.json()["warnings"]["secret_key"]
    settings.SECRET_KEY_FALLBACKS = [old]
    assert readiness().json()["warnings"] == {}


def test_a_webhooks_sender_is_told_to_try_again_and_the_log_says_what_to_do(operator, settings, caplog):
    hook = add(operator)
    old, settings.SECRET_KEY = settings.SECRET_KEY, OTHER_KEY
    reply = Client().post(hook["url"], {}, "application/json", headers={"Authorization": hook["secret"]})
    assert (reply.status_code, reply["Retry-After"], reply.json()["error"]["code"]) == (503, "60", "unreadable_secret")
    assert (hook["id"] in caplog.text, "QADRA_OLD_SECRET_KEYS" in caplog.text) == (True, True)
    assert firings(operator, hook) == []
    settings.SECRET_KEY_FALLBACKS = [old]
    assert call(hook)["outcome"] == "started"


def test_the_web_process_and_a_worker_name_what_they_cannot_read_as_they_start(servers):
    servers.quick_json("connection", "add", "payroll", "http://me:hunter22@127.0.0.1/")
    servers.env["QADRA_SECRET_KEY"] = OTHER_KEY
    for process in (servers.serve(), servers.worker()):
        [warning] = [line for line in process.log.read_text().splitlines() if "secret key has changed" in line]
        assert "payroll" in warning
