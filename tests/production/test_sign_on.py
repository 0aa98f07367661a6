import html
import io
import json
import time
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from qadra.core import members
from qadra.core.models import AuditEntry, Member
from qadra.web.accounts import oidc as client_of_provider
from tests import services
from tests.api import Api
from tests.pages.conftest import visit
from tests.production.provider import ROLES, Provider
from tests.standins.base import Reply, StandIn


@pytest.fixture(scope="module")
def running():
    yield (server := Provider().start())
    server.remove()


def trust(settings, issuer):
    settings.QADRA_OIDC_ISSUER, settings.QADRA_OIDC_ROLES = issuer, json.loads(ROLES)
    settings.QADRA_OIDC_CLIENT_ID, settings.QADRA_OIDC_AUDIENCES = "qadra", ["qadra"]
    settings.QADRA_OIDC_CLIENT_SECRET = "the-client-secret"


@pytest.fixture
def sign_on(running, settings, transactional_db):
    trust(settings, running.url)

    def through(subject, next="/", **claims):
        running.set_user(subject, **claims)
        browser = Client()
        browser.last = browser.get(running.consent(browser.get("/login/sso/", {"next": next})["Location"], subject))
        return browser

    return through


def me(browser):
    return browser.get("/api/me").json()


def test_claims_give_tenants_and_roles_and_take_them_away(sign_on):
    browser = sign_on("1", "/inbox/", preferred_username="fay", email="fay@acme.test", groups=["finance"])
    assert browser.last["Location"] == "/inbox/"
    assert me(browser) == {"user": "fay", "tenant": "default", "roles": ["approver", "finance", "user"]}
    assert (User.objects.get().email, Member.objects.count()) == ("fay@acme.test", 2)

    members.add(members.tenant_named("default"), "fay", ["legal"])
    assert me(sign_on("1", preferred_username="renamed", groups=["builders"]))["roles"] == ["legal", "operator", "user"]
    assert Member.objects.count() == 1
    assert AuditEntry.objects.get(action="deleted").who == "identity provider"

    assert sign_on("1", groups=[]).last.status_code == 403
    assert browser.get("/api/me").status_code == 403


def test_a_claim_can_name_the_tenant_and_groups_can_be_nested(sign_on, settings):
    settings.QADRA_OIDC_TENANT_CLAIM, settings.QADRA_OIDC_GROUPS_CLAIM = "org", "realm_access.roles"
    browser = sign_on("2", org="north", realm_access={"roles": ["builders"]})
    assert me(browser) == {"user": "2", "tenant": "north", "roles": ["operator", "user"]}
    assert sign_on("3", realm_access={"roles": ["builders"]}).last.status_code == 403
    assert User.objects.count() == 1


def test_a_name_never_opens_a_local_account_but_a_link_does(sign_on, root):
    assert me(sign_on("4", preferred_username="ROOT", groups=["builders"]))["user"].startswith("ROOT-")
    call_command("user", "link", "root", "5")
    assert me(sign_on("5", groups=["builders"]))["user"] == "root"


def test_an_admin_cannot_go_around_the_provider(sign_on, admin):
    sign_on("6", preferred_username="sam", groups=["builders"])
    page = f"/admin/core/member/{Member.objects.get(user__username='sam').pk}/change/"
    assert "single sign-on" in visit(admin).post(page, {"built_in": "operator", "new_password": "on"}).words
    assert "comes from the identity provider" in visit(admin).post(page, {"built_in": "user"}).words


def test_a_callback_works_only_in_the_browser_that_began_it_and_leads_only_here(sign_on, running):
    assert sign_on("7", "https://elsewhere.test/", groups=["builders"]).last["Location"] == "/"
    began = Client().get("/login/sso/")["Location"]
    assert parse_qs(urlsplit(began).query)["code_challenge_method"] == ["S256"]
    assert Client().get(running.consent(began, "7")).status_code == 401


def test_a_provider_that_is_down_is_named_and_local_accounts_still_work(settings, user):
    trust(settings, f"http://127.0.0.1:{services.free_port()}")
    assert b"cannot be reached" in Client().get("/login/sso/").content
    assert user.get("/me")["user"] == "uma"


class Issuer(StandIn):
    """Publishes keys that the test holds, so that it can sign what no provider would."""

    def __init__(self):
        super().__init__()
        self.keys = {"first": ec.generate_private_key(ec.SECP256R1())}
        self.userinfo = None

    def respond(self, request):
        public = {kid: jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), True) for kid, key in self.keys.items()}
        keys = [{**key, "kid": kid} for kid, key in public.items()]
        if request.path == "/token":
            return Reply({"access_token": "opaque", "token_type": "Bearer", "id_token": self.id_token})
        if request.path == "/userinfo":
            return self.userinfo
        routes = {"authorization_endpoint": f"{self.url}/authorize", "token_endpoint": f"{self.url}/token"}
        routes |= {"jwks_uri": f"{self.url}/keys", "id_token_signing_alg_values_supported": ["ES256", "none"]}
        routes |= {"userinfo_endpoint": f"{self.url}/userinfo"} if self.userinfo else {}
        return Reply({"issuer": self.url, "keys": keys, **routes})

    def sign_on(self, **claims):
        """The status that a browser ends with, when its ID token has these claims."""
        asked = parse_qs(urlsplit((browser := Client()).get("/login/sso/")["Location"]).query)
        self.id_token = self.bearer(**{"nonce": asked["nonce"][0], "iat": int(time.time())} | claims).token
        response = browser.get("/login/sso/callback/", {"code": "any", "state": asked["state"][0]})
        self.last_page = html.unescape(response.text)
        return response.status_code

    def bearer(self, kid="first", key=None, algorithm="ES256", **claims):
        usual = {"iss": self.url, "aud": "qadra", "sub": "robot", "exp": time.time() + 60, "groups": ["builders"]}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        return Api(jwt.encode(given, None if algorithm == "none" else key or self.keys[kid], algorithm, {"kid": kid}))


@pytest.fixture
def issuer(settings, transactional_db):
    with Issuer() as server:
        trust(settings, server.url)
        yield server


def test_a_jwt_acts_with_its_own_claims(issuer):
    assert issuer.bearer().get("/me") == {"user": "robot", "tenant": "default", "roles": ["operator", "user"]}
    assert issuer.bearer(groups=["finance"]).get("/me")["roles"] == ["approver", "finance", "user"]
    issuer.bearer(groups=None).get("/me", expect=403)


def test_a_jwt_that_is_wrong_in_any_way_is_refused_with_the_cause(issuer):
    for claims, cause in [
        ({"iss": "https://elsewhere.test"}, "issuer"),
        ({"aud": "another"}, "udience"),
        ({"exp": time.time() - 120}, "expired"),
        ({"exp": None}, "exp"),
        ({"key": ec.generate_private_key(ec.SECP256R1())}, "not signed"),
        ({"algorithm": "none"}, "alg"),
        ({"algorithm": "HS256", "key": "k" * 32}, "alg"),
    ]:
        assert cause in issuer.bearer(**claims).get("/me", expect=401)["message"]
    Api("not.a.jwt").get("/me", expect=401)
    assert not User.objects.exists()


def test_keys_rotate_and_made_up_ids_do_not_flood_the_provider(issuer, monkeypatch):
    monkeypatch.setattr(client_of_provider, "MIN_FETCH_INTERVAL", 600)
    (old := issuer.bearer()).get("/me")
    asked, issuer.keys = len(issuer.requests), {"second": ec.generate_private_key(ec.SECP256R1())}
    issuer.bearer("second").get("/me", expect=401)
    assert len(issuer.requests) == asked
    monkeypatch.setattr(client_of_provider, "MIN_FETCH_INTERVAL", 0)
    issuer.bearer("second").get("/me")
    old.get("/me", expect=401)


def test_an_id_token_that_is_wrong_in_any_way_signs_nobody_in(issuer):
    faults = [{"iss": "https://elsewhere.test"}, {"aud": "another"}, {"nonce": "another"}, {"exp": time.time() - 600}]
    faults += [{"key": ec.generate_private_key(ec.SECP256R1())}, {"algorithm": "none"}]
    assert [issuer.sign_on(**fault) for fault in faults] == [401] * len(faults)
    assert not User.objects.exists()
    assert issuer.sign_on(email="boss@acme.test", email_verified="false") == 302
    assert User.objects.get().email == ""


def test_a_new_local_account_does_not_go_to_whoever_signed_on_with_its_name(issuer, monkeypatch, capsys):
    (early := issuer.bearer(preferred_username="root")).get("/me")
    monkeypatch.setattr("sys.stdin", io.StringIO("a long password\n"))
    with pytest.raises(SystemExit):
        call_command("user", "add", "root", "--role", "admin", "--superuser", "--password-stdin")
    assert ("admin" in early.get("/me")["roles"], User.objects.get().is_superuser) == (False, False)
    call_command("user", "add", "root", "--role", "finance")
    assert "(single sign-on)" in capsys.readouterr().out


OVERAGE = {"groups": None, "_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "unused"}}}


def stored():
    return [list(model.objects.values()) for model in (Member, User, AuditEntry)]


@pytest.mark.parametrize("userinfo", [Reply({"sub": "robot"}), Reply({}, status=401)], ids=["200", "401"])
def test_groups_that_the_provider_left_out_are_named_and_change_nothing(issuer, userinfo):
    issuer.userinfo = userinfo
    assert issuer.sign_on() == 302
    before = stored()
    for claims in (OVERAGE, {"groups": None, "hasgroups": True}, OVERAGE | {"sub": "newcomer"}):
        assert issuer.sign_on(**claims, email="new@acme.test") == 403
        assert "over 200 groups" in issuer.last_page
        assert issuer.bearer(**claims).get("/me", expect=403)["code"] == "claims_overage"
    assert stored() == before


def test_groups_that_are_left_out_do_not_matter_if_roles_come_from_another_claim(issuer, settings):
    settings.QADRA_OIDC_GROUPS_CLAIM = "roles"
    assert issuer.sign_on(**OVERAGE, roles=["builders"]) == 302


@pytest.mark.parametrize(
    ("userinfo", "cause"),
    [
        (Reply({}, status=401), "answered 401"),
        (Reply(b"<html>"), "cannot be read"),
        (Reply({"sub": "another", "groups": ["platform"]}), "cannot be used"),
    ],
)
def test_without_userinfo_the_id_token_is_enough_if_it_has_the_claims(issuer, userinfo, cause):
    issuer.userinfo = userinfo
    assert issuer.sign_on() == 302
    assert Member.objects.get().roles == ["operator"]
    before = stored()
    assert issuer.sign_on(groups=None) == 503
    assert cause in issuer.last_page
    assert 'the ID token lacks the claim "groups"' in issuer.last_page
    assert stored() == before


def test_a_jwt_from_before_a_removal_neither_works_nor_brings_the_member_back(issuer):
    old, undated = issuer.bearer(iat=time.time()), issuer.bearer()
    old.get("/me")
    call_command("user", "remove", "robot")
    assert "issued before you were removed" in old.get("/me", expect=401)["message"]
    assert not Member.objects.exists()

    issuer.bearer(iat=time.time()).get("/me")
    old.get("/me", expect=401)
    assert '"iat"' in undated.get("/me", expect=401)["message"]


def test_when_the_provider_ends_a_membership_its_sessions_stay_ended(sign_on):
    old = sign_on("8", groups=["builders"])
    sign_on("8", groups=[])
    assert me(sign_on("8", groups=["builders"]))["user"] == "8"
    assert old.get("/api/me").status_code == 401


def test_a_link_and_an_email_from_the_provider_are_recorded(issuer, user):
    call_command("user", "link", "uma", "robot")
    issuer.sign_on(email="uma@acme.test")
    assert AuditEntry.objects.get(kind="identity").changes["user"] == [None, "uma"]
    entry = AuditEntry.objects.get(kind="user")
    assert (entry.who, entry.changes) == ("identity provider", {"email": ["", "uma@acme.test"]})
