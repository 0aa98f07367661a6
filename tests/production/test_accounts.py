import io
import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from qadra.core import members, rates
from qadra.core.models import Token
from qadra.core.rates import Rate
from qadra.web.accounts import login
from tests.api import Api
from tests.pages.conftest import visit


def test_a_member_makes_a_token_that_expires_and_can_revoke_it(operator):
    browser = visit(operator)
    made = browser.post("/tokens/", {"name": "laptop", "days": 7, "roles": "user"})
    api, row = Api(made.page.select_one("#secret").text), Token.objects.filter(name="laptop")
    assert api.get("/me")["roles"] == ["user"]
    assert "no-store" in made["Cache-Control"]
    assert row.get().prefix in browser.get("/tokens/").words
    assert api.token not in browser.get("/tokens/").words
    assert timedelta(days=6) < row.get().expires_at - timezone.now() < timedelta(days=7)

    row.update(expires_at=timezone.now())
    api.get("/me", expect=401)
    browser.post(f"/tokens/{Token.objects.get(name='').pk}/revoke/")
    operator.get("/me", expect=401)


def test_a_token_is_no_stronger_and_no_longer_lived_than_allowed(user):
    for given in ({"days": 366, "roles": "user"}, {"days": "", "roles": "user"}, {"days": 1, "roles": "admin"}):
        assert visit(user).post("/tokens/", {"name": "x", **given}).status_code == 400


def test_someone_in_several_tenants_switches_but_their_tokens_do_not(user, outsider):
    members.add(members.tenant_named("north", create=True), "uma", ["operator"])
    browser = visit(user)
    assert "Switch to north" in browser.get("/inbox/").words
    assert browser.post("/tenant/", {"tenant": "elsewhere"}).status_code == 404
    browser.post("/tenant/", {"tenant": "north"})
    assert browser.get("/api/me").json() == {"user": "uma", "tenant": "north", "roles": ["operator", "user"]}
    assert user.get("/me")["tenant"] == "default"


def test_wrong_passwords_are_throttled_and_right_ones_are_not_counted(user):
    def sign_in(password, address="192.0.2.1"):
        return Client(REMOTE_ADDR=address).post("/login/", {"username": "uma", "password": password})

    right = members.set_password(user.user)
    assert {sign_in(right).status_code for _ in range(12)} == {302}
    assert {sign_in("wrong").status_code for _ in range(10)} == {200}
    refused = sign_in(right)
    assert (refused.status_code, b"Too many wrong passwords" in refused.content) == (429, True)
    assert 0 < int(refused["Retry-After"]) <= 900
    assert sign_in(right, "192.0.2.2").status_code == 302


def test_a_session_writes_to_the_api_only_from_our_own_pages(operator):
    browser = visit(operator, enforce_csrf_checks=True)
    for origin, status in (("http://testserver", 201), ("http://elsewhere.test", 403), ("null", 403), (None, 403)):
        headers = {"Origin": origin} if origin else {}
        assert browser.post("/api/flows", {"name": "x"}, "application/json", headers=headers).status_code == status


def test_cookies_are_closed_to_scripts_and_pages_have_a_policy(user):
    browser = Client()
    page = browser.get("/login/")
    browser.post("/login/", {"username": "uma", "password": members.set_password(user.user)})
    assert {name for name, cookie in browser.cookies.items() if cookie["httponly"]} == {"csrftoken", "sessionid"}
    assert "default-src 'self'" in page["Content-Security-Policy"]
    assert "unsafe" not in page["Content-Security-Policy"]


def test_the_throttle_outlasts_padded_names_and_floods_of_other_keys(user, monkeypatch):
    def sign_in(name):
        return Client().post("/login/", {"username": name, "password": "wrong"}).status_code

    monkeypatch.setattr(rates, "MAX_KEYS", 6)
    monkeypatch.setattr(login, "RATE_PER_NAME_AND_ADDRESS", Rate(1, 900))
    assert [sign_in("uma"), sign_in(" " * 1000 + "uma")] == [200, 429]
    for guess in range(10):
        Api(f"guess-{guess}").get("/me", expect=401)
    assert sign_in("uma") == 429

    monkeypatch.setattr(login, "RATE_PER_ADDRESS", Rate(1, 900))
    for guess in range(10):
        sign_in(f"nobody-{guess}")
    monkeypatch.setattr(login, "RATE_PER_ADDRESS", Rate(100, 900))
    assert sign_in("uma") == 429


def test_a_superuser_who_is_removed_from_their_last_tenant_is_locked_out(root):
    members.add(members.tenant_named("north", create=True), "root")
    browser = visit(root)
    call_command("user", "remove", "root")
    assert browser.get("/admin/core/tenant/").status_code == 200
    call_command("user", "remove", "root", "--tenant", "north")
    assert browser.get("/admin/core/tenant/", follow=True).status_code == 403


def test_a_command_says_when_a_name_is_someone_elses_and_what_it_replaced(outsider, capsys, monkeypatch):
    members.set_email(outsider.user, "otto@elsewhere.test")
    members.set_password(outsider.user)
    monkeypatch.setattr("sys.stdin", io.StringIO("a long new phrase\n"))
    call_command("user", "add", "otto", "--email", "otto@here.test", "--password-stdin", "--json")
    printed = capsys.readouterr()
    assert json.loads(printed.out) == {"user": "otto", "tenant": "default", "roles": ["user"], "password": None}
    assert 'added the existing user "otto" (otto@elsewhere.test), a member of elsewhere' in printed.err
    assert "replaced their email, which was otto@elsewhere.test" in printed.err
    assert "replaced their password" in printed.err

    call_command("token", "create", "otto", "--tenant", "north")
    printed = capsys.readouterr()
    assert Api(printed.out.strip()).get("/me")["tenant"] == "north"
    assert "a member of default, elsewhere" in printed.err

    call_command("user", "add", "Otto")
    assert 'made the new user "Otto", who is not "otto"' in capsys.readouterr().err
    for name in ("otto", "nina"):
        call_command("user", "add", name, "--role", "operator")
        assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("weak", "cause"),
    [("password", "too common"), ("k3#x", "too short"), ("73920184655", "numeric"), ("marguerite1", "too similar")],
)
def test_every_way_to_set_a_password_refuses_a_weak_one(member, weak, cause, capsys, monkeypatch):
    owner = member("marguerite", "admin")
    old = members.set_password(owner.user)
    for page in ("/password/", "/admin/password_change/"):
        given = {"old_password": old, "new_password1": weak, "new_password2": weak}
        assert cause in visit(owner).post(page, given).page.select_one(".errorlist, .error").text
    for action, name in (("password", "marguerite"), ("add", "marguerite"), ("add", "marguerite2")):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{weak}\n"))
        with pytest.raises(SystemExit):
            call_command("user", action, name, "--password-stdin")
        assert cause in capsys.readouterr().err
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", weak)
    with pytest.raises(CommandError, match=cause):
        call_command("createsuperuser", "--noinput", "--username", "marguerite3", "--email", "m@acme.test")
    assert User.objects.get().check_password(old)
