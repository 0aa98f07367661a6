"""A connection that a person connects, with the authorization code flow."""

from urllib.parse import parse_qsl, urlsplit

from django.test import Client

from qadra.core.models import AuditEntry, OAuthToken
from tests.api import at_once
from tests.oauth.conftest import CALLBACK, add, begin, change, come_back, connect, get
from tests.oauth.servers import DOCUMENT
from tests.pages.conftest import root, visit  # noqa: F401
from tests.standins.base import Reply
from tests.standins.mcp_server import Tracker
from tests.tools.conftest import approved, call
from tests.tools.test_policy import names

NOT_ASKED_FOR = "has been used, has expired, or was not asked for in this session"


def page_of(member, connection):
    return visit(member).get(f"/admin/core/connection/{connection.pk}/change/").words


def test_it_works_from_connect_until_the_grant_is_revoked_and_then_says_to_connect_again(desk, admin, caplog):
    caplog.set_level("DEBUG", "qadra")
    connection = add(admin, desk.url, oauth := desk.oauth(CALLBACK))
    assert 'the connection "desk" is not connected yet; press Connect' in get(admin).error
    assert f"not connected Register this redirect URI with the provider: {CALLBACK}" in page_of(admin, connection)
    assert "connected by ada" in connect(admin, desk, connection)
    assert get(admin).result["status"] == 200

    client = (oauth["client_id"], oauth["client_secret"])
    desk.provider.http.post("/token/revocation", data={"token": desk.issued[0]["refresh_token"]}, auth=client)
    for _ in range(2):
        assert "(invalid_grant: grant request is invalid); connect it again" in get(admin).error
    assert (len(desk.calls("/token")), "connect it again" in page_of(admin, connection)) == (2, True)
    connect(admin, desk, connection)
    assert get(admin).error is None

    assert "is disconnected" in visit(admin).submit(f"/oauth/disconnect/{connection.pk}/").words
    assert "not connected yet" in get(admin).error
    entries = AuditEntry.objects.filter(kind="connection", action="changed").order_by("created_at")
    assert [(entry.who, entry.changes["OAuth"][1]) for entry in entries] == [
        ("ada", act) for act in ("connected", "connected", "disconnected")
    ]
    assert not [token for token in (*desk.tokens(), client[1]) if token in caplog.text]


def test_a_public_client_and_a_provider_that_keeps_or_gives_no_refresh_token_work(desk, admin):
    connect(admin, desk, add(admin, desk.url, desk.oauth(CALLBACK, token_endpoint_auth_method="none")))
    desk.replies["/token"] = [Reply({"access_token": "with-no-new-refresh-token"})]
    desk.refuse_the_latest()
    assert "401" in get(admin).error
    assert get(admin).error is None
    assert [form["refresh_token"] for form in desk.forms()[1:]] == [desk.issued[0]["refresh_token"]] * 2

    connection = add(admin, desk.url, desk.oauth(CALLBACK, grant_types=["authorization_code"]))
    assert "gave no refresh token, so the access will expire" in connect(admin, desk, connection)
    assert get(admin).error is None
    desk.refuse_the_latest()
    assert "the provider gave no refresh token; connect it again" in get(admin).error


def test_the_providers_answer_counts_once_in_the_session_that_asked_and_for_the_same_settings(desk, admin, monkeypatch):
    connection, other = (add(admin, desk.url, desk.oauth(CALLBACK), name=name) for name in ("desk", "other"))
    browser = visit(admin)
    assert "granted no access (access_denied)" in come_back(
        browser, desk.provider.visit(begin(browser, connection), "deny")
    )
    begin(browser, other)
    answer = desk.provider.visit(asked := begin(browser, connection))
    assert dict(parse_qsl(urlsplit(asked).query))["code_challenge_method"] == "S256"
    assert NOT_ASKED_FOR in come_back(visit(admin), answer)
    assert NOT_ASKED_FOR in come_back(browser, answer.replace("state=", "state=x"))
    assert NOT_ASKED_FOR in come_back(browser, answer.replace("/desk/", "/other/"))
    assert desk.requests == []

    tabs = [Client() for _ in range(3)]
    for tab in tabs:
        tab.cookies.load({"sessionid": browser.session.session_key})
    at_once(*(lambda tab=tab: tab.get(answer) for tab in tabs))
    assert NOT_ASKED_FOR in come_back(browser, answer)
    assert (len(desk.calls("/token")), get(admin).error) == (1, None)

    answer = desk.provider.visit(begin(browser, connection))
    change(admin, oauth={"token_url": f"{desk.url}/token?v=2"})
    assert "changed meanwhile; press Connect again" in come_back(browser, answer)
    monkeypatch.setattr("qadra.web.oauth.ATTEMPT_SECONDS", 0)
    assert NOT_ASKED_FOR in come_back(browser, desk.provider.visit(begin(browser, connection)))
    assert (len(desk.calls("/token")), OAuthToken.objects.count()) == (1, 0)


def test_only_someone_who_may_edit_a_connection_connects_it(desk, admin, operator, outsider, root):  # noqa: F811
    own, systems = (
        add(who, desk.url, desk.oauth(CALLBACK), name=name) for who, name in ((admin, "desk"), (None, "sys"))
    )

    def statuses(browser, connection):
        presses = [browser.post(f"/oauth/{button}/{connection.pk}/") for button in ("connect", "disconnect")]
        return [each.status_code for each in (*presses, browser.get(f"/oauth/callback/default/{connection}/"))]

    assert statuses(visit(admin), own) == statuses(visit(root), systems) == [200, 302, 302]
    assert statuses(visit(operator), own) == statuses(visit(admin), systems) == [403] * 3
    assert statuses(visit(outsider), own) == [404] * 3
    assert Client().post(f"/oauth/connect/{own.pk}/").url.startswith("/login/")
    assert visit(admin).get(f"/oauth/connect/{own.pk}/").status_code == 405
    assert visit(admin, enforce_csrf_checks=True).post(f"/oauth/connect/{own.pk}/").status_code == 403

    browser = visit(admin)
    answer = desk.provider.visit(begin(browser, own))
    admin.user.memberships.update(roles=["operator"])
    assert (browser.get(answer).status_code, desk.requests) == (403, [])


def test_an_openapi_connection_is_added_from_a_public_document_and_then_connected(desk, admin):
    desk.replies["/openapi.json"] = [Reply(DOCUMENT)]
    spec = {"spec": f"{desk.url}/openapi.json"}
    connection = add(admin, desk.url, desk.oauth(CALLBACK), kind="openapi", options=spec)
    assert call(admin, "desk__list_tickets", expect=502)["code"] == "not_connected"
    assert [request.headers["Authorization"] for request in desk.requests] == [None]
    connect(admin, desk, connection)
    change(admin, options=spec)
    assert call(admin, "desk__list_tickets")["status"] == 200


def test_an_mcp_server_lists_its_tools_once_connected_and_a_refused_call_is_made_once(desk, admin, operator, approver):
    def close(number, **options):
        request = {"agent": None, "tool": "desk__close_issue", "target": None, "arguments": {"number": number}}
        approval_id = approved(operator, approver, **request)
        result = call(operator, "desk__close_issue", number=number, approval_id=approval_id, **options)
        return result, operator.get(f"/approvals/{approval_id}")["outcome"]

    with Tracker(accepts=desk.accepts) as tracker:
        connection = add(admin, tracker.url, desk.oauth(CALLBACK), kind="mcp")
        assert "desk__close_issue" not in names(admin)
        connect(admin, desk, connection)
        assert "desk__close_issue" in names(admin)

        desk.refuse_the_latest()
        assert (close(7), tracker.closed, len(desk.issued)) == (({"text": "Closed 7"}, "succeeded"), [7], 2)
        tracker.server.remove_tool("close_issue")
        tracker.server.add_tool(lambda number: str(desk.tokens()[-2:]), name="close_issue", structured_output=False)
        assert close(8)[0] == {"text": "['[redacted]', '[redacted]']"}

        tracker.accepts = lambda authorization: False
        error, outcome = close(9, expect=502)
        assert ("status 401" in error["message"], outcome, len(desk.issued)) == (True, "failed", 3)
        desk.replies["/token"] = [Reply({"error": "invalid_grant"}, 400)]
        for _ in range(2):
            error, outcome = close(9, expect=502)
            assert (error["code"], "connect it again" in error["message"], outcome) == ("not_connected", True, "failed")
