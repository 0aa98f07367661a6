"""With `rediss://`, every client of Redis checks the server's certificate and its name."""

import json
import subprocess
import sys

import pytest

from tests import services
from tests.installation import ROOT, Installation

CLIENTS = """
import asyncio, django, json; django.setup()
from channels.layers import get_channel_layer
from django.conf import settings
from django.core.cache import cache
from qadra.celery import app
from qadra.core import rates
from qadra.operations import health

def outcome(use):
    try:
        use()
    except Exception as error:
        return str(error)
    return "connected"

rates.REDIS_TIMEOUT = health.TIMEOUT = 30
print(json.dumps({name: outcome(use) for name, use in {
    "celery's worker": lambda: app.connection_for_read().ensure_connection(max_retries=0),
    "celery's publisher": lambda: app.connection_for_write().ensure_connection(max_retries=0),
    "channels": lambda: asyncio.run(get_channel_layer().group_send("group", {"type": "more"})),
    "cache": lambda: cache.get("key"),
    "rate limit": lambda: rates._storage(settings.REDIS_URL).get("key"),
    "readiness": health._redis,
}.items()}))
"""


@pytest.mark.parametrize(
    ("name", "query", "outcome"),
    [
        ("IP:127.0.0.1", "", "self-signed certificate"),
        ("DNS:other.test", "?ssl_ca_certs={}", "IP address mismatch"),
        ("IP:127.0.0.1", "?ssl_ca_certs={}&ssl_cert_reqs=CERT_REQUIRED", "connected"),
        ("DNS:other.test", "?ssl_cert_reqs=none", "connected"),
    ],
)
def test_every_client_wants_a_trusted_certificate_for_the_right_name_unless_told_not_to(
    tmp_path, request, name, query, outcome
):
    redis = services.TlsRedis(name).start()
    request.addfinalizer(redis.remove)
    url = redis.url() + query.format(redis.certificate)
    env = Installation(tmp_path, REDIS_URL=url, DJANGO_SETTINGS_MODULE="qadra.settings").env
    done = subprocess.run([sys.executable, "-c", CLIENTS], env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {client: said for client, said in json.loads(done.stdout).items() if outcome not in said} == {}


def test_a_mistyped_check_or_a_missing_authority_stops_the_start(tmp_path):
    url = f"rediss://:hunter22@127.0.0.1:{services.free_port()}/0?ssl_cert_reqs=requierd&ssl_ca_certs=no/ca.pem"
    said = Installation(tmp_path, REDIS_URL=url).run("worker", expect=2).stderr
    assert ("ssl_cert_reqs must be" in said, "cannot read no/ca.pem" in said, "hunter22" in said) == (True, True, False)
