"""Credentials, the error envelope and request ids."""

import pytest
from django.test import Client

from flows.services import catalog
from qadra.core import members, tokens
from qadra.core.models import Token
from tests.api import Api
from tests.graphs import line


def test_no_credentials_or_revoked_ones_are_401(user):
    assert user.token not in str(list(Token.objects.values()))
    assert user.get("/me") == {"user": "uma", "tenant": "default", "roles": ["user"]}
    tokens.revoke(Token.objects.all())
    for api in (user, Api(None), Api("made-up")):
        assert api.get("/flows", expect=401)["code"] == "unauthenticated"


def test_a_token_can_be_limited_to_fewer_roles_than_its_member_holds(admin):
    limited = Api(tokens.create(members.named(admin.tenant, "ada"), roles=["user"])[1])
    assert limited.post("/flows", {"name": "x"}, expect=403)["code"] == "forbidden"


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/nowhere", None, 404),
        ("GET", "/flows/not-an-id", None, 404),
        ("DELETE", "/flows", None, 405),
        ("POST", "/flows", '{"name": ', 400),
        ("POST", "/flows", "[]", 400),
        ("POST", "/flows", '{"name": "x", "flow_data": {"n": NaN}}', 400),
        ("POST", "/flows", "[" * 100_000, 400),
        ("POST", "/flows", b"\xff\xfe\xfa", 400),
    ],
    ids=lambda value: str(value)[:20],
)
def test_every_error_comes_in_the_envelope(operator, method, path, body, status):
    error = operator.call(method, path, body, expect=status, headers={"X-Request-ID": "r-1"})
    assert set(error) == {"code", "message", "details", "request_id", "correlation_id"}
    assert error["request_id"] == "r-1"


def test_a_fault_of_ours_is_a_500_in_the_envelope_that_tells_nothing(user, monkeypatch):
    monkeypatch.setattr(catalog, "examples", lambda: {}["hunter2"])
    error = user.get("/flows/examples", expect=500)
    assert (error["code"], "hunter2" in str(error)) == ("internal", False)


def test_request_and_correlation_ids_are_returned_and_stored(operator):
    flow, ids = operator.save(line()), {"X-Request-ID": "r-1", "X-Correlation-ID": "c-1"}
    response = operator.send("POST", f"/flows/{flow['id']}/execute", headers=ids)
    assert {name: response.headers[name] for name in ids} == ids
    assert (response.json()["request_id"], response.json()["correlation_id"]) == ("r-1", "c-1")
    assert len(operator.send("GET", "/me").headers["X-Request-ID"]) == 36


def test_the_schema_and_its_page_are_served(transactional_db):
    schema = Client().get("/api/schema", headers={"Accept": "application/json"}).json()
    assert "post" in schema["paths"]["/api/flows/{id}/execute"]
    assert Client().get("/api/docs").status_code == 200
