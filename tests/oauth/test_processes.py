"""One renewal serves every process, with a provider that revokes a grant whose refresh token is used twice."""

import subprocess

import pytest
from django.utils import timezone

from qadra.core.models import OAuthToken
from tests.graphs import line, node
from tests.oauth.conftest import CALLBACK, Caller, add, connect, get
from tests.services import eventually


@pytest.fixture
def callers(desk, admin):
    connect(admin, desk, connection := add(admin, desk.url, desk.oauth(CALLBACK)))
    with Caller(connection) as one, Caller(connection) as other:
        try:
            assert [one.said(), other.said()] == ["ready", "ready"]
            yield one, other
        finally:
            one.kill()
            other.kill()


def test_processes_share_each_renewal_and_none_that_ends_or_dies_loses_the_grant(desk, callers, operator):
    one, other = callers
    for renewals in (1, 2, 3):
        desk.refuse_the_latest()
        desk.answers.clear()
        before = len(desk.calls("/tickets"))
        for caller in callers:
            caller.call(10)
        desk.wait_for("/tickets", before + 11)  # so both have been refused while the renewal is under way
        desk.answers.set()
        assert [one.said(), other.said()] == [[200] * 10] * 2
        assert len(desk.calls("/token")) == 1 + renewals
    assert len({form["refresh_token"] for form in desk.forms()[1:]}) == 3

    # A process that is told to end, once the provider has rotated the token, first stores the new one.
    desk.refuse_the_latest()
    desk.answers.clear()
    one.call(1)
    eventually(lambda: len(desk.issued) == 5)
    one.stdin.close()
    with pytest.raises(subprocess.TimeoutExpired):
        one.wait(0.3)
    desk.answers.set()
    assert (one.wait(60), get(operator).error, len(desk.calls("/token"))) == (0, None, 5)

    # One that is killed before its request arrives holds up the others only until its claim lapses.
    desk.refuse_the_latest()
    desk.forwards.clear()
    other.call(1)
    desk.wait_for("/token", 6)
    other.kill()
    desk.forwards.set()
    before = len(desk.calls("/tickets"))
    waiting = operator.start(line(node("Http", connection="desk", url="tickets")))
    desk.wait_for("/tickets", before + 1)
    assert (operator.read(waiting, wait=0.3)["status"], len(desk.calls("/token"))) == ("running", 6)
    assert OAuthToken.objects.filter(claimed_until__gt=timezone.now()).update(claimed_until=timezone.now())
    assert (operator.rested(waiting)["status"], len(desk.calls("/token"))) == ("completed", 7)


def test_a_cancelled_step_does_not_lose_the_rotated_token(desk, admin):
    connect(admin, desk, add(admin, desk.url, desk.oauth(CALLBACK)))
    desk.refuse_the_latest()
    desk.answers.clear()
    execution = admin.start(line(node("Http", connection="desk", url="tickets")))
    eventually(lambda: len(desk.issued) == 2)
    admin.cancel(execution)
    assert admin.rested(execution)["status"] == "cancelled"
    desk.answers.set()
    eventually(lambda: OAuthToken.objects.get().claimed_until is None)
    desk.refuse_the_latest()
    assert get(admin).error is None
    assert desk.forms()[-1]["refresh_token"] == desk.issued[1]["refresh_token"]
