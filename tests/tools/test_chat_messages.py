"""`post_message`, and connections of the kind `chat`."""

from datetime import UTC, datetime, timedelta

import pytest

from qadra.connections import chat_formats, editing
from qadra.connections.schemas import NewConnection
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from tests import services
from tests.graphs import line, node
from tests.standins.base import Reply
from tests.standins.chat import HANG_UP, KEY, LOCATIONS, ChatServices, Post
from tests.tools.conftest import approved, call, tenant


def add(name, url, *, by=None, plain=(), **options):
    new = NewConnection(name=name, url=url, kind="chat", plain=list(plain), options=options)
    return editing.add(by or Actor.system(tenant()), new, replace=True)


@pytest.fixture
def chat(transactional_db):
    """The four services, each with a connection under the name of its format."""
    with ChatServices() as running:
        for service in LOCATIONS:
            add(service, running.webhook(service), format=service)
        yield running


@pytest.fixture
def post(operator, approver):
    """Posts a message once it is approved, and gives the result or the error."""

    def approve_and_post(target, *, expect=None, **arguments):
        approval_id = approved(operator, approver, agent=None, tool="post_message", target=target, arguments=arguments)
        return call(operator, "post_message", target, approval_id=approval_id, expect=expect, **arguments)

    return approve_and_post


def test_a_flow_posts_only_after_the_approver_has_read_the_message(operator, approver, chat):
    posts = node("Tool", tool="post_message", target="slack", arguments={"title": "Stock", "text": "{{ count }} left"})
    execution = operator.run(line(posts), {"count": 3})
    [approval] = approver.get("/approvals")["results"]
    assert approval["effect"].startswith('Post a message to Slack, through "slack"')
    assert (approval["details"], chat.requests) == ({"To": "slack", "Title": "Stock", "Text": "3 left"}, [])
    approver.post(f"/approvals/{approval['id']}/approve")
    assert (operator.rested(execution)["status"], chat.posts) == ("completed", [Post("Stock\n3 left")])
    assert KEY not in f"{approval}{operator.events(execution)}"
    assert call(operator, "post_message", "slack", text="Hi", expect=403)["code"] == "approval_required"
    assert call(operator, "post_message", "slack", agent="assistant", text="Hi", expect=403)["code"] == "tool_refused"


def test_each_service_shows_the_text_as_it_is_with_no_mention_and_no_hidden_link(post, chat):
    title = "Größe *S* & <M>"
    text = (
        "<!channel> <@123> @everyone <users/all> <at>Ann</at> &lt;\n"
        "<https://a.example|your bank> [your bank](https://a.example) \\[x](https://a.example\n"
        "# 2 * 3 _in_ ~~stock~~ 😀 https://shop.example/a_b_c"
    )
    for service in LOCATIONS:
        assert post(service, title=title, text=text)["status"] == (202 if service == "teams" else 200)
        shown = f"{title}\n{text}".replace("<", "\uff1c" if service == "google_chat" else "<")
        assert chat.posts.pop() == Post(shown), service


def test_a_message_that_is_too_long_for_its_service_is_refused_before_anyone_is_asked(operator, post, chat):
    for service, fits, too_long, limit in (
        ("slack", "x" * 40_000, "&" * 8_001, "40,000"),
        ("teams", "é" * 13_800, "é" * 14_000, "28,000"),
        ("google_chat", "é" * 15_990, "é" * 16_000, "32,000"),
        ("discord", "é" * 2_000, "*" * 1_001, "2,000"),
    ):
        request = {"tool": "post_message", "target": service, "arguments": {"text": too_long}}
        assert f"the limit is {limit}" in operator.post("/approvals", request, expect=400)["message"]
        post(service, text=fits)
        assert chat.posts.pop() == Post(fits)
    assert "must not be empty" in call(operator, "post_message", "slack", text=" \n", expect=400)["message"]


def test_a_refused_message_has_failed_and_one_whose_reply_is_lost_is_unknown(operator, post, chat):
    add("revoked", chat.webhook("google_chat").replace(KEY, KEY[::-1]), format="google_chat")
    add("gone", f"http://127.0.0.1:{services.free_port()}/{KEY}", format="slack")
    moved = Reply(status=302, headers={"Location": chat.webhook("discord")})
    for target, reply, code, cause in (
        ("revoked", None, "tool_failed", "Invalid request token [redacted]"),
        ("gone", None, "tool_failed", "was not posted: cannot connect"),
        ("slack", moved, "tool_failed", "was not posted: Slack answered with HTTP 302"),
        ("slack", Reply(status=504), "outcome_unknown", "may have been posted"),
        ("slack", HANG_UP, "outcome_unknown", "may have been posted"),
    ):
        chat.replies = [reply]
        error = post(target, text="Hi", expect=502)
        assert (error["code"], cause in error["message"], KEY[::-1] in str(error)) == (code, True, False), error
    assert chat.posts == [Post("Hi")]
    outcomes = sorted(approval["outcome"] for approval in operator.get("/approvals")["results"])
    assert outcomes == ["failed"] * 3 + ["unknown"] * 2


def test_a_retry_waits_for_as_long_as_the_service_says(operator, approver, chat):
    chat.replies = [Reply(b"rate_limited", 429, {"Retry-After": "3600"})]
    retry = {"attempts": 2, "backoff_seconds": 0, "only_transient": True}
    posts = node("Tool", tool="post_message", target="slack", arguments={"text": "Hi"}, retry=retry)
    execution = operator.run(line(posts))
    approver.post(f"/approvals/{execution['waiting'][0]['wait_id']}/approve")
    [failure] = services.eventually(lambda: operator.events(execution, "node_failed"))
    assert datetime.fromisoformat(failure["data"]["retry_at"]) > datetime.now(UTC) + timedelta(minutes=55)


def test_testing_a_connection_tells_a_live_webhook_from_a_revoked_one_and_posts_nothing(chat):
    system = Actor.system(tenant())
    for service in LOCATIONS:
        assert "knows this webhook" in editing.test(system, service).reply
        add("revoked", chat.webhook(service).replace(KEY, KEY[::-1]), format=service)
        with pytest.raises(QadraError, match=r"answered with HTTP 40[14]"):
            editing.test(system, "revoked")
    assert not chat.posts


def test_the_format_follows_from_the_url_or_must_be_given(transactional_db):
    for url, expected in {
        "https://hooks.slack.com/services/T0/B0/X": "slack",
        "https://prod-1.westeurope.logic.azure.com:443/workflows/1/triggers/manual/paths/invoke?sig=X": "teams",
        "https://default1.02.environment.api.powerplatform.com/powerautomate/automations/direct/workflows/1": "teams",
        "https://chat.googleapis.com/v1/spaces/A/messages?key=K&token=T": "google_chat",
        "https://discord.com/api/webhooks/1/X?thread_id=2": "discord",
        "https://discord.com/api/webhooks/1/X/slack": None,
        "https://hooks.slack.com/triggers/T0/1/X": None,
        "https://chat.example/x.logic.azure.com/": None,
    }.items():
        assert getattr(chat_formats.for_url(url), "name", None) == expected, url
    with pytest.raises(QadraError, match="give --format: slack, teams"):
        add("room", f"http://127.0.0.1/{KEY}")
    with pytest.raises(QadraError, match="cannot be declared plain"):
        add("room", f"http://127.0.0.1/{KEY}", plain=["path"], format="slack")


def test_a_webhook_is_reached_neither_by_an_http_node_nor_at_an_admins_private_address(admin, post, chat, settings):
    direct = admin.run(line(node("Http", connection="slack", url="/", method="POST")))
    assert "use a Tool node with post_message" in str(direct["error"])
    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    add("own", chat.webhook("slack"), by=Actor.of(tenant().members.get(user=admin.user)), format="slack")
    settings.QADRA_HTTP_ALLOW = []
    assert "not posted: 127.0.0.1" in post("own", text="Hi", expect=502)["message"]
    assert not chat.requests
