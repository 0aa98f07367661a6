import signal
import sys
from ipaddress import ip_network

import pytest
from django.test import Client

from qadra.core import rates
from qadra.core.rates import Rate
from tests.api import Api, at_once


@pytest.fixture(autouse=True)
def _three_an_hour(settings, monkeypatch):
    settings.QADRA_RATE_LIMIT = Rate.parse("3/hour")
    monkeypatch.setattr(rates, "_redis_retry_at", 0)


def status(peer="192.0.2.1", forwarded="", path="/api/nowhere"):
    return Client(REMOTE_ADDR=peer).get(path, headers={"X-Forwarded-For": forwarded}).status_code


def test_each_token_has_its_own_allowance_and_is_told_when_to_return(user, operator):
    assert [user.send("GET", "/me").status_code for _ in range(4)] == [200, 200, 200, 429]
    refused = user.send("GET", "/me")
    assert (refused.json()["error"]["code"], 0 < int(refused["Retry-After"]) <= 3600) == ("rate_limited", True)
    assert [operator.send("GET", "/me").status_code for _ in range(3)] == [200] * 3


def test_made_up_tokens_share_their_addresss_allowance(transactional_db):
    assert [Api(f"guess-{n}").send("GET", "/me").status_code for n in range(4)] == [401, 401, 401, 429]


def test_health_and_static_files_are_spared_and_webhooks_and_mcp_are_not():
    assert {status(path=path) for path in ["/health/live", "/static/qadra/site.css"] * 4} == {200}
    assert [status() for _ in range(3)] == [404] * 3
    assert {status(path=path) for path in ("/mcp", "/hooks/x", "/login/")} == {429}


def test_forwarding_headers_count_only_from_a_trusted_proxy(settings):
    assert [status(forwarded=f"198.51.100.{n}") for n in range(4)][-1] == 429
    settings.QADRA_TRUSTED_PROXIES = [ip_network("10.0.0.0/8")]
    assert {status("10.0.0.1", f"198.51.100.{n}") for n in range(4)} == {404}
    assert [status("10.0.0.1", f"198.51.100.{n}, 203.0.113.9:{n}, 10.0.0.2") for n in range(4)][-1] == 429


def test_one_ipv6_network_is_one_client():
    assert [status(f"2001:db8::{n}") for n in range(1, 5)][-1] == 429
    assert status("2001:db8:1::1") == 404


@pytest.mark.parametrize("count", [3, 1201])
def test_processes_share_one_count_through_redis(settings, redis, monkeypatch, count):
    monkeypatch.setattr(rates, "REDIS_TIMEOUT", 30)
    settings.REDIS_URL, rate = redis.url(), Rate(count, 3600)
    assert [rates.take("caller", rate) for _ in range(2)] == [0, 0]
    rates.forget()  # as another process
    assert sum(not rates.take("caller", rate) for _ in range(count)) == count - 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_without_redis_requests_are_answered_and_still_limited(settings, redis, caplog, how):
    settings.REDIS_URL = redis.url()
    redis.process.send_signal(how)
    assert [status() for _ in range(4)] == [404, 404, 404, 429]
    assert "counts requests alone" in caplog.text
    redis.stop(signal.SIGKILL)


def test_threads_that_count_at_once_get_exactly_the_allowance():
    def count():
        return sum(not rates.take(f"caller:{key}", Rate(3, 3600)) for key in range(3000))

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        assert sum(at_once(*[count] * 8)) == 3 * 3000
    finally:
        sys.setswitchinterval(usual)


def test_a_flood_of_one_kind_of_key_is_bounded_and_spares_the_other_kinds(monkeypatch):
    monkeypatch.setattr(rates, "MAX_KEYS", 5)
    once = Rate(1, 3600)
    assert [rates.take(key, once) for key in ("login:uma", *(f"address:{n}" for n in range(10)))] == [0] * 11
    assert (bool(rates.take("login:uma", once)), rates.take("address:0", once)) == (True, 0)
