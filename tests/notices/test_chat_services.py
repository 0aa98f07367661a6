"""A notice reaches a chat service in the form that the service takes."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from flows.notices import addressing
from qadra.connections import chat_formats
from qadra.core import periodic
from tests.graphs import asks, line
from tests.notices.conftest import deliveries, settled
from tests.services import eventually
from tests.standins.base import Reply
from tests.standins.chat import LOCATIONS, ChatServices

RELEASED_KEYS = ["id", "event", "wait_id", "kind", "title", "prompt", "role", "people", "expires_at", "url", "text"]


@pytest.fixture
def chat(settings):
    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    with ChatServices() as running:
        yield running


def add(admin, name, url, **fields):
    return admin.post("/notices/hooks", {"name": name, "url": url, "role": "admin", "with_text": True, **fields})


def test_each_service_posts_a_notice_with_its_link_however_long_the_question_is(admin, chat):
    hooks = [add(admin, service, chat.webhook(service), format=service) for service in LOCATIONS]
    flow = admin.save(
        line(asks(prompt="Pay <!channel> @everyone <users/all>?" + "\n*" * 2000, role="admin")), name="Bills"
    )
    [waiting] = admin.run(flow)["waiting"]
    settled()
    assert [each["status"] for each in deliveries(admin)] == ["sent"] * 4
    for post in chat.posts:
        assert post.text.startswith("A question waits: Bills\nPay ")
        assert post.text.endswith(f"…\nhttps://qadra.example/inbox/{waiting['wait_id']}/")
        assert not post.mentions
    for hook in hooks:
        admin.post(f"/notices/hooks/{hook['id']}/test")
    assert [post.text for post in chat.posts[4:]] == ["A test from Qadra"] * 4


def test_without_a_format_the_url_decides_and_other_receivers_get_what_they_always_did(
    admin, chat, service, monkeypatch
):
    for name, location in {"discord": "/api/.*", "teams": "/workflows/.*"}.items():  # as if they were hosted here
        monkeypatch.setitem(
            chat_formats.FORMATS, name, replace(chat_formats.FORMATS[name], locations=f"127.0.0.1{location}")
        )
        add(admin, name, chat.webhook(name))
    add(admin, "own", f"{service.url}/own")
    add(admin, "logic-app", f"{service.url}/workflows/1", format="json")
    admin.run(line(asks(role="admin")))
    settled()
    assert [list(request.json()) for request in service.requests] == [RELEASED_KEYS] * 2
    assert len(chat.posts) == 2
    [to_teams] = [request.json() for request in chat.requests if "workflows" in request.path]
    assert list(to_teams) == [*RELEASED_KEYS, "type", "attachments"]


def test_a_notice_is_not_tried_again_before_the_service_says(admin, chat):
    add(admin, "slack", chat.webhook("slack"), format="slack")
    chat.replies = [Reply(status=429, headers={"Retry-After": "3600"})]
    admin.run(line(asks(role="admin")))
    periodic.run_soon(addressing.address_new)
    [delivery] = eventually(lambda: [each for each in deliveries(admin) if each["error"]])
    assert datetime.fromisoformat(delivery["next_attempt_at"]) > datetime.now(UTC) + timedelta(minutes=55)
