import pytest
from django.test import Client

from qadra.core import members
from qadra.web import inbox
from tests.pages.conftest import visit


def links(response):
    return [link.get_text(" ", strip=True) for link in response.page.select(".topbar-links a")]


@pytest.mark.parametrize("path", ["/inbox/", "/admin/", "/password/"])
def test_a_stranger_signs_in_and_comes_back(admin, path):
    password, stranger = members.set_password(admin.user), Client()
    login = stranger.get(path, follow=True).redirect_chain[-1][0]
    assert login == f"/login/?next={path}"
    assert stranger.post(login, {"username": "ada", "password": password}).url == path


def test_the_navigation_offers_the_admin_only_to_those_who_may_enter(user, approver, operator):
    assert "Inbox" in links(visit(user).get("/inbox/"))
    assert "Admin" not in links(visit(user).get("/inbox/"))
    refused = visit(user).get("/admin/", follow=True)
    assert refused.status_code == 403
    assert "You need the role operator, approver or admin" in refused.words
    for staff in (approver, operator):
        assert "Admin" in links(visit(staff).get("/admin/"))


def test_someone_in_no_tenant_is_told_so_and_can_sign_out(user):
    user.user.memberships.all().delete()
    response = visit(user).get("/inbox/")
    assert response.status_code == 403
    assert "not a member of any tenant" in response.words
    assert "Sign out" in response.words


def test_a_missing_page_an_expired_form_and_a_fault_are_told_in_words(user, monkeypatch):
    assert "There is nothing at this address" in visit(user).get("/nowhere/").words
    assert "The form has expired" in visit(user, enforce_csrf_checks=True).post("/logout/").words
    monkeypatch.setattr(inbox, "_sources", [lambda *_: 1 / 0])
    failed = visit(user, raise_request_exception=False).get("/inbox/")
    assert failed.status_code == 500
    assert "Qadra failed" in failed.words


def test_a_member_changes_their_own_password(user):
    old, new = members.set_password(user.user), "a longer one of my own"
    visit(user).post("/password/", {"old_password": old, "new_password1": new, "new_password2": new})
    assert Client().login(username="uma", password=new)
