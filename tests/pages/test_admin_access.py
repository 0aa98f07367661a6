import pytest
from django.contrib import admin as django_admin
from django.contrib.auth.models import User
from django.test import Client

from qadra import connections
from qadra.core import members
from qadra.core.models import Connection, Member, Token
from tests.api import Api
from tests.pages.conftest import visit

PAGES = ["core/tenant", "core/connection", "core/member", "core/token", "flows/flow", "flows/execution"]


def membership(who):
    return Member.objects.get(user=who.user, tenant=who.tenant)


def change(who):
    return f"/admin/core/member/{membership(who).pk}/change/"


def secret(response):
    shown = response.page.select_one(".secret")
    return shown and shown.text


def test_each_role_opens_only_its_own_pages(root, admin, operator, approver):
    for who, allowed in ((root, PAGES), (admin, PAGES[1:]), (operator, PAGES[4:]), (approver, PAGES[4:])):
        browser = visit(who)
        statuses = {page: browser.get(f"/admin/{page}/").status_code for page in PAGES}
        assert statuses == {page: 200 if page in allowed else 403 for page in PAGES}
    assert not django_admin.site.is_registered(User)


def test_a_superuser_in_no_tenant_still_gets_in(root):
    root.user.memberships.all().delete()
    assert {visit(root).get(f"/admin/{page}/").status_code for page in PAGES} == {200}


def test_another_tenants_people_are_neither_listed_nor_offered_nor_changed(admin, outsider):
    browser = visit(admin)
    for path in ("member/", "token/", "token/add/"):
        words = browser.get(f"/admin/core/{path}").words
        assert "ada" in words
        assert "otto" not in words
    assert not secret(browser.submit(change(outsider), {"built_in": "user", "new_password": "on"}))
    assert not secret(browser.submit("/admin/core/token/add/", {"member": membership(outsider).pk}))
    browser.post("/admin/core/token/", {"action": "revoke", "_selected_action": membership(outsider).tokens.get().pk})
    assert "admin" in outsider.get("/me")["roles"]


def test_a_new_member_signs_in_with_the_password_shown_once(admin, outsider):
    given = {"username": "nina", "built_in": "operator", "own": "finance, legal"}
    response = visit(admin).post("/admin/core/member/add/", given | {"tenant": outsider.tenant.pk, "is_superuser": 1})
    assert Client().login(username="nina", password=secret(response))
    assert "no-store" in response["Cache-Control"]
    nina = members.named(admin.tenant, "nina")
    assert (nina.roles, nina.user.is_superuser) == (["operator", "finance", "legal"], False)


def test_only_a_superuser_brings_in_a_user_who_exists(admin, outsider, root):
    password = members.set_password(outsider.user)
    given = {"username": "otto", "built_in": "user", "tenant": admin.tenant.pk}
    refused = visit(admin).post("/admin/core/member/add/", given)
    assert 'The name "otto" is taken' in refused.words
    assert refused.page.select_one("[name=username]")["value"] == "otto"
    assert "ask a superuser" in visit(admin).post("/admin/core/member/add/", given | {"exists": "on"}).words
    assert not secret(visit(root).submit("/admin/core/member/add/", given | {"exists": "on"}))
    assert members.named(admin.tenant, "otto")
    assert Client().login(username="otto", password=password)


def test_a_superuser_is_told_whose_name_it_is_and_a_stranger_gains_and_loses_nothing(root, outsider):
    members.set_email(outsider.user, "otto@elsewhere.test")
    given = {"username": "otto", "email": "otto@here.test", "built_in": "admin", "tenant": root.tenant.pk}
    for more, refusal in [
        ({}, 'taken by "otto" (otto@elsewhere.test), a member of elsewhere'),
        ({"username": "Otto", "exists": "on"}, 'spell it "otto"'),
        ({"username": "otot", "exists": "on"}, 'no user "otot"'),
        ({"exists": "on"}, 'email of "otto" is otto@elsewhere.test'),
    ]:
        assert refusal in visit(root).post("/admin/core/member/add/", given | more).words
    others = Member.objects.exclude(user=root.user).values_list("tenant__name", "user__email")
    assert list(others) == [("elsewhere", "otto@elsewhere.test")]


def test_an_admin_gets_no_credentials_of_a_superuser_or_of_a_user_shared_with_another_tenant(
    admin, root, member, outsider, user
):
    browser, reset = visit(admin), {"built_in": "approver", "new_password": "on"}
    for guarded in (root, member("otto", "user")):
        before = membership(guarded).roles
        assert "only a superuser may" in browser.post(change(guarded), reset).words
        assert (
            "only a superuser may" in browser.post("/admin/core/token/add/", {"member": membership(guarded).pk}).words
        )
        assert not membership(guarded).user.has_usable_password()
        assert membership(guarded).roles == before
    assert Client().login(username="uma", password=secret(browser.post(change(user), reset)))


def test_an_admin_removes_others_but_cannot_lock_themselves_out(admin, user):
    browser = visit(admin)
    assert "cannot give up the role admin" in browser.post(change(admin), {"built_in": "user"}).words
    assert "cannot remove yourself" in browser.submit(change(admin).replace("change", "delete"), {"post": "yes"}).words
    browser.post(change(user).replace("change", "delete"), {"post": "yes"})
    user.get("/me", expect=401)


def test_a_token_is_shown_once_and_works_until_it_is_revoked(admin, operator):
    browser, given = visit(admin), {"member": membership(operator).pk, "name": "ci"}
    assert "does not hold the role admin" in browser.post("/admin/core/token/add/", given | {"roles": "admin"}).words
    api = Api(secret(browser.post("/admin/core/token/add/", given | {"roles": "user"})))
    assert api.get("/me")["roles"] == ["user"]
    token = Token.objects.get(name="ci")
    shown = browser.get(f"/admin/core/token/{token.pk}/change/").words
    assert token.prefix in shown
    assert api.token not in shown
    browser.post("/admin/core/token/", {"action": "revoke", "_selected_action": token.pk})
    api.get("/me", expect=401)


def test_a_connections_credentials_are_written_and_kept_but_never_shown(root):
    browser, url = visit(root), "https://me:hunter2@crm.invalid/v1"
    given = {"tenant": root.tenant.pk, "name": "crm", "kind": "http", "url": url, "headers": "X-Key: hunter3"}
    assert "must start with http" in browser.post("/admin/core/connection/add/", given | {"url": "ftp://x"}).words
    browser.post("/admin/core/connection/add/", given)
    assert "already exists" in browser.post("/admin/core/connection/add/", given).words
    page = f"/admin/core/connection/{Connection.objects.get().pk}/"
    browser.post(f"{page}change/", {"kind": "http", "roles": "finance"})
    saved = Connection.objects.get()
    assert saved.roles == ["finance"]
    assert connections.credentials(saved) == connections.Credentials(url=url, headers={"X-Key": "hunter3"})
    for path in ("/admin/core/connection/", f"{page}change/", f"{page}history/"):
        assert "crm" in browser.get(path).words
        assert b"hunter" not in browser.get(path).content
    browser.post(f"{page}change/", {"kind": "http", "drop_headers": "on"})
    assert connections.credentials(Connection.objects.get()).headers == {}


def test_a_database_is_limited_to_the_tables_listed(root):
    given = {"tenant": root.tenant.pk, "name": "shop", "kind": "database", "url": "postgres://db.invalid/shop"}
    visit(root).post("/admin/core/connection/add/", given | {"only_tables": "orders\r\n order lines"})
    saved = Connection.objects.get()
    assert saved.tables == ["orders", "order lines"]
    assert "orders order lines" in visit(root).get(f"/admin/core/connection/{saved.pk}/change/").words


def test_a_superuser_adds_a_tenant(root):
    visit(root).post("/admin/core/tenant/add/", {"name": "acme"})
    assert members.tenant_named("acme")


@pytest.mark.parametrize(
    "query", ["flows/execution/?error__contains=a", "flows/execution/?state__regex=a", "core/token/?digest__gt=a"]
)
def test_a_list_cannot_be_filtered_by_a_column_that_it_hides(admin, query):
    assert visit(admin).get(f"/admin/{query}").status_code == 400
