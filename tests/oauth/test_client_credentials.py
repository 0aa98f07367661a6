"""A connection that gets its own tokens."""

import base64
import json

from qadra.core import encryption
from qadra.core.models import OAuthToken
from tests.api import at_once
from tests.graphs import line, node
from tests.oauth.conftest import add, change, get
from tests.standins.base import Reply
from tests.standins.service import Service
from tests.tools.conftest import call

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def test_one_token_serves_every_call_until_it_is_refused_or_due(desk, admin):
    add(admin, desk.url, desk.oauth(), headers={"authorization": "Bearer an-outdated-key"})
    flow = admin.save(line(node("Http", connection="desk", url="tickets")))
    assert {each["status"] for each in at_once(*[lambda: admin.run(flow)] * 4)} == {"completed"}
    assert desk.forms() == [{"grant_type": "client_credentials", "scope": "tickets"}]

    desk.refuse_the_latest()
    desk.lifetime = 0.001
    assert get(admin, method="POST", json={"title": "Slow"}).result["body"]["headers"]["Authorization"] == (
        "Bearer [redacted]"
    )
    assert [json.loads(request.body) for request in desk.calls("/tickets")[4:]] == [{"title": "Slow"}] * 2
    desk.lifetime = None
    assert (get(admin).error, len(desk.issued), len(desk.calls("/tickets"))) == (None, 3, 7)

    desk.replies["/locked"] = [Reply(status=401)] * 3
    assert "401" in get(admin, "locked").error
    assert (len(desk.issued), len(desk.calls("/locked"))) == (4, 2)


def test_a_token_goes_to_no_other_origin_and_a_redirected_write_is_not_repeated(desk, admin):
    add(admin, desk.url, desk.oauth())
    with Service() as elsewhere:
        elsewhere.replies["/"] = [Reply(status=401)]
        desk.replies["/moved"] = [Reply(status=302, headers={"Location": elsewhere.url})]
        assert "401" in get(admin, "moved").error
        assert "Authorization" not in elsewhere.requests[0].headers
    desk.replies = {"/orders": [Reply(status=303, headers={"Location": "/receipt"})], "/receipt": [Reply(status=401)]}
    assert "401" in get(admin, "orders", method="POST").error
    assert (len(desk.calls("/orders")), len(desk.issued)) == (1, 1)
    desk.replies = {"/refunds": [Reply(status=303, headers={"Location": "/refunds"}), Reply(status=401)]}
    assert "401" in get(admin, "refunds", method="POST").error
    assert [request.method for request in desk.calls("/refunds")] == ["POST", "GET"]


def test_tokens_last_through_a_change_of_roles_or_key_and_not_of_settings_or_origin(desk, admin, settings):
    add(admin, desk.url, oauth := desk.oauth())
    get(admin)
    assert desk.tokens()[0] not in str(OAuthToken.objects.values().get())
    change(admin, roles=["admin"], rate="1000/s", url=f"{desk.url}/v2")
    old_key, settings.SECRET_KEY = settings.SECRET_KEY, "a new key " * 6
    settings.SECRET_KEY_FALLBACKS = [old_key]
    assert encryption.rotate() == (2, [])
    settings.SECRET_KEY_FALLBACKS = []
    assert (get(admin).error, len(desk.issued)) == (None, 1)
    moved = desk.url.replace("127.0.0.1", "localhost")
    for changes in ({"oauth": {"scope": ""}}, {"oauth": desk.oauth()}, {"url": moved, "oauth": oauth}, {"oauth": None}):
        get(admin)
        assert OAuthToken.objects.count() == 1
        change(admin, **changes)
        assert OAuthToken.objects.count() == 0


def test_an_openapi_connection_gets_a_token_for_its_document_before_it_is_saved(desk, admin):
    spec = {"spec": f"{desk.url}/openapi.json"}
    add(admin, desk.url, desk.oauth(), kind="openapi", options=spec)
    assert (len(desk.issued), OAuthToken.objects.count()) == (1, 0)
    assert call(admin, "desk__list_tickets")["body"]["headers"]["Authorization"] == "Bearer [redacted]"
    change(admin, options=spec)
    assert len(desk.issued) == 2
    change(admin, oauth=desk.oauth(), options=spec)
    assert (len(desk.issued), OAuthToken.objects.count()) == (3, 0)


def test_providers_that_differ_from_the_standard_are_understood(service, admin):
    oauth = {
        "token_url": f"{service.url}/token?audience=desk&p=b2c",
        "client_id": "qadra",
        "client_secret": "a+b/c=secret",
    }
    add(admin, service.url, oauth)
    wrong = Reply({"error": "invalid_client"}, 401)

    def renewed(*replies):
        """The requests for a token, when the service refuses the last and the provider gives these replies."""
        service.requests.clear()
        service.replies = {"/token": list(replies), "/tickets": [Reply(status=401)] * OAuthToken.objects.count()}
        assert get(admin).error is None
        return service.calls("/token")

    # It wants the secret in the form, and answers with a form that gives no lifetime.
    basic, post = renewed(wrong, Reply(b"access_token=first-token&token_type=bearer", headers=FORM))
    assert base64.b64decode(basic.headers["Authorization"][6:]) == b"qadra:a%2Bb%2Fc%3Dsecret"
    assert (post.query, post.headers["Authorization"]) == ({"p": ["b2c"]}, None)
    assert post.body == b"grant_type=client_credentials&audience=desk&client_id=qadra&client_secret=a%2Bb%2Fc%3Dsecret"
    assert (get(admin).error, len(service.calls("/token"))) == (None, 2)
    [again] = renewed(Reply({"access_token": "second-token", "expires_in": "3600", "token_type": "bot"}))
    assert (again.body, service.calls("/tickets")[-1].headers["Authorization"]) == (post.body, "Bearer second-token")
    # It refuses with a 200, and does not decode Basic credentials.
    *_, raw = renewed(Reply({"ok": False, "error": "bad_client_secret"}), wrong, Reply({"access_token": "third-token"}))
    assert base64.b64decode(raw.headers["Authorization"][6:]) == b"qadra:a+b/c=secret"


def test_a_token_that_is_due_is_still_used_while_the_provider_is_down(desk, admin, monkeypatch):
    add(admin, desk.url, desk.oauth())
    with monkeypatch.context() as patched:
        patched.setattr("qadra.connections.oauth.provider.RENEW_EARLY_SHARE", 1)
        patched.setattr("qadra.connections.oauth.provider.RENEW_EARLY_SECONDS", 3600)
        get(admin)
    desk.replies["/token"] = [Reply(status=503)]
    assert (get(admin).error, len(desk.calls("/token")), len(desk.issued)) == (None, 2, 1)


def test_a_provider_that_gives_no_token_fails_the_call_by_name_and_quotes_no_secret(desk, admin, monkeypatch):
    add(admin, desk.url, desk.oauth() | {"client_secret": "a-wrong-secret"})
    assert 'the connection "desk" got no OAuth token: the provider answered 401 (invalid_client' in get(admin).error
    for reply, words in [
        (Reply({"error": "invalid_scope", "error_description": "not for a-wrong-secret"}, 400), "not for [redacted]"),
        (Reply(status=307, headers={"Location": "/elsewhere"}), "redirects, which is not followed"),
        (Reply(b"<html>Sign in</html>"), "200 with no access_token"),
        (Reply({"access_token": "two\r\nlines"}), "not one line of ASCII text"),
        (Reply(b" " * 1_000_001), "larger than 1,000,000 bytes"),
        (Reply(status=503), "the provider answered 503"),
    ]:
        desk.replies["/token"] = [reply]
        assert words in get(admin).error
    monkeypatch.setattr("qadra.connections.oauth.renewal.REQUEST_SECONDS", 0.05)
    desk.forwards.clear()
    assert "did not answer in time" in get(admin).error
    assert {request.path for request in desk.requests} == {"/token"}


def test_a_tenants_token_url_is_checked_at_each_call_and_the_system_administrators_is_not(desk, admin, settings):
    add(admin, desk.url, oauth := desk.oauth())
    settings.QADRA_HTTP_ALLOW = []
    assert "only the system administrator can add a connection for it" in get(admin).error
    assert desk.requests == []
    add(None, desk.url, oauth)
    assert get(admin).error is None
