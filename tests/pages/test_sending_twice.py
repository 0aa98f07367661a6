"""Forms that a reload or a double click sends again."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.test import Client
from django.utils import timezone

from flows.notices.models import Hook
from flows.triggers.models import Trigger
from qadra.core import members
from qadra.core.models import Token
from qadra.web import submissions
from qadra.web.models import Submission
from tests.api import Api
from tests.graphs import line
from tests.pages.conftest import visit
from tests.triggers.conftest import add, call


def shown(response):
    secret = response.page.select_one("#secret, .secret")
    return secret and secret.text


def send_twice(browser, path, **typed):
    """Fill in the form at this path, send it twice, and return the secret, which both replies must show."""
    form = browser.fill(path, **typed)
    first, second = browser.post(path, form), browser.post(path, form)
    assert shown(first), first.words
    assert shown(second) == shown(first)
    assert "no-store" in second["Cache-Control"]
    return shown(first)


def test_a_token_is_made_once(admin):
    own = send_twice(visit(admin), "/tokens/", name="laptop")
    given = send_twice(visit(admin), "/admin/core/token/add/", name="ci", member=members.named(admin.tenant, "ada").pk)
    assert sorted(Token.objects.exclude(name="").values_list("name", flat=True)) == ["ci", "laptop"]
    assert [Api(token).get("/me")["user"] for token in (own, given)] == ["ada", "ada"]


def test_a_password_that_was_just_copied_still_works_after_a_reload(admin):
    first = send_twice(visit(admin), "/admin/core/member/add/", username="nina")
    assert Client().login(username="nina", password=first)
    page = f"/admin/core/member/{members.named(admin.tenant, 'nina').pk}/change/"
    second = send_twice(visit(admin), page, new_password="on")
    assert second != first
    assert Client().login(username="nina", password=second)


def test_an_outgoing_webhook_is_made_once(admin, settings):
    settings.QADRA_URL = "http://testserver"
    send_twice(visit(admin), "/admin/notices/hook/add/", name="chat", address="https://chat.invalid/in")
    assert Hook.objects.count() == 1


def test_a_webhooks_secret_is_renewed_once_for_each_copy_of_the_page(operator):
    hook, browser = add(operator), visit(operator)
    path, secrets = f"/triggers/{hook['id']}/secret/", []
    for _ in range(2):
        form = browser.fill(f"/flows/{hook['flow_id']}/triggers/", f"form[action='{path}']")
        secrets.append(shown(browser.post(path, form)))
        assert shown(browser.post(path, form)) == secrets[-1]
        call(hook | {"secret": secrets[-1]})
    call(hook | {"secret": secrets[0]}, expect=401)


def test_two_submissions_at_once_make_one_webhook_and_both_show_its_secret(operator):
    path, barrier = f"/flows/{operator.save(line())['id']}/triggers/new-webhook/", Barrier(2)
    form = visit(operator).fill(path, name="orders")

    def send(browser):
        barrier.wait()
        try:
            return shown(browser.post(path, form))
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(send, [visit(operator), visit(operator)])
    assert first == second
    call({"url": f"/hooks/{Trigger.objects.get().id}", "secret": first})


def test_a_form_that_was_refused_can_be_sent_again_once_the_cause_is_gone(operator):
    taken, browser = add(operator, name="orders"), visit(operator)
    path = f"/flows/{taken['flow_id']}/triggers/new-webhook/"
    form = browser.fill(path, name="orders")
    assert "already" in browser.post(path, form).words
    operator.call("DELETE", f"/triggers/{taken['id']}")
    assert shown(browser.post(path, form))


def test_a_secret_is_stored_nowhere_readable_and_is_not_shown_to_another_member(operator, user):
    browser = visit(operator)
    form = browser.fill("/tokens/", name="laptop", roles="user")
    secret = shown(browser.post("/tokens/", form))
    stored = repr([*Submission.objects.values(), *map(Session.get_decoded, Session.objects.all()), browser.cookies])
    assert secret not in stored
    assert form["submission_key"][0] not in stored
    assert Api(shown(visit(user).post("/tokens/", form))).get("/me")["user"] == "uma"


@pytest.mark.parametrize("is_erased", [False, True])
def test_a_late_reload_neither_shows_the_secret_nor_makes_another(operator, is_erased):
    browser = visit(operator)
    form = browser.fill("/tokens/", name="laptop")
    secret = shown(browser.post("/tokens/", form))
    Submission.objects.update(created_at=timezone.now() - submissions.REPLY_LIFETIME)
    if is_erased:
        submissions.forget_old()
        assert Submission.objects.get().reply == ""
    late = browser.post("/tokens/", form)
    assert (late.status_code, shown(late)) == (409, None)
    assert "sent this form already" in late.words
    assert secret.startswith(Token.objects.get(name="laptop").prefix)
