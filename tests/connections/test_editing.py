"""Adding, changing, removing and testing connections, by the command and the API."""

import gzip
from io import StringIO

import pytest
from django.core.management import call_command

from agents.models.tools import AllowedTarget
from qadra import connections
from qadra.connections import access, editing
from qadra.connections.schemas import ConnectionChanges
from qadra.core.actors import Actor
from qadra.core.errors import Conflict
from qadra.core.models import AuditEntry, Connection
from tests.connections.package_kinds import PREPARED, STORED, package  # noqa: F401
from tests.pages.conftest import root  # noqa: F401
from tests.standins.base import Reply
from tests.tools.test_policy import command

SECRET = "open-sesame-1234"
OAUTH = {"token_url": "https://id.invalid/token", "client_id": "qadra", "client_secret": SECRET}
CRM = {"name": "crm", "kind": "http", "url": "https://crm.invalid/v1"}


def stored(name="crm"):
    return connections.credentials(Connection.objects.get(name=name))


def change(api, expect=None, **changes):
    return api.call("PATCH", "/connections/crm", changes, expect=expect)


def refusal(*arguments):
    with pytest.raises(SystemExit):
        call_command("connection", *arguments, stderr=(printed := StringIO()))
    return printed.getvalue()


@pytest.mark.usefixtures("transactional_db", "package")
def test_the_options_of_a_packages_kind_are_flags_of_the_command(tmp_path):
    (chart := tmp_path / "chart.yaml.gz").write_bytes(gzip.compress("Soll: Häben".encode()))
    add = ("add", "books", f"ledger://me:{SECRET}@books.invalid", "--from", "ann")
    flags = f"--chart {chart} --pages 3 --version 2 --books a b --books c --no-strict --approve-writes --rate 10/s"
    assert command("connection", *add, *flags.split(), "--trusted-source")["kind"] == "ledger"
    saved = Connection.objects.get()
    chosen = {"from": "ann", "pages": 3, "version": 2, "books": list("abc"), "strict": False, "approve_writes": True}
    assert (saved.options, saved.rate, saved.trusted_source) == (chosen, "10/s", True)
    assert (STORED["books"], PREPARED) == ("Soll: Häben", [{"in_transaction": False, "is_trusted": True}])
    assert command("connection", "add", "jobs", "https://q.invalid", "--kind", "queue", "--books")["books"] is True

    (bad := tmp_path / "bad").write_text("bad")
    (cut := tmp_path / "cut.gz").write_bytes(chart.read_bytes()[:15])
    for arguments, cause in [
        (add[:3], "--kind ledger needs --from"),
        ((*add, "--pages", "0"), '"pages" must be greater than or equal to 1'),
        ((*add, "--version", "3"), '"version" must be 1 or 2'),
        ((*add, "--chart", str(bad)), "the chart is bad, at ledger://me:[redacted]@"),
        ((*add, "--chart", str(cut)), "a damaged gzip file"),
        ((*add, "--chart", str(tmp_path / "none")), "No such file"),
        ((*add, "--rate", "fast"), "give one such as 10/s"),
        ((*add, "--rate", "0/s"), "give one such as 10/s"),
        ((*add, "--table", "orders"), "only a database has tables"),
        ((*add, "--oauth-scope", "read"), "--oauth-scope is for --kind http"),
        (("add", "crm", CRM["url"], "--pages", "2"), "--pages is for --kind ledger, and this connection's kind is"),
        (("add", "crm", CRM["url"], "--oauth-scope", "read"), "OAuth needs a token URL and a client id"),
        (("add", "crm", CRM["url"], "--kind", "model", "--rate", "1/s"), "--rate is not for --kind model"),
        (("test", "books"), "RuntimeError: refused ledger://me:[redacted]@"),
        (("test", "jobs"), "has no test"),
    ]:
        assert cause in refusal(*arguments)
    assert Connection.objects.get(name="books").options == chosen

    command("connection", *add, "--chart", "https://books.invalid/chart")
    assert STORED["books"] == "https://books.invalid/chart"
    assert [None, "replaced"] in [entry.changes.get("chart") for entry in AuditEntry.objects.all()]


def test_the_command_reads_a_client_secret_from_its_input_and_tests_a_connection(
    transactional_db, service, monkeypatch
):
    monkeypatch.setattr("sys.stdin", StringIO(f"{SECRET}\n"))
    flags = "--oauth-token-url https://id.invalid/token --oauth-client-id qadra --oauth-client-secret -"
    assert SECRET not in str(command("connection", "add", "crm", CRM["url"], *flags.split()))
    assert stored().oauth.client_secret == SECRET
    command("connection", "add", "crm", service.url)
    assert command("connection", "test", "crm")["reply"] == "It answered with HTTP 200."


def test_a_connection_that_the_command_replaces_with_another_kind_leaves_nothing_behind(transactional_db):
    add = ("connection", "add", "engine", "https://engine.invalid", "--kind")
    command(*add, "docker")
    command("tool", "allow", "docker_read", "checkout")
    assert (command(*add, "docker")["warnings"], AllowedTarget.objects.count()) == ([], 1)
    assert 'the kind "docker" is removed' in command(*add, "kubernetes")["warnings"][0]
    assert not AllowedTarget.objects.exists()


def test_an_admin_adds_tests_changes_and_removes_a_connection(admin, service, settings):
    given = CRM | {"url": service.url, "headers": {"X-Key": SECRET}, "options": {"approve_writes": True}}
    replies = [admin.post("/connections", given, expect=201)]
    assert admin.post("/connections", given, expect=409)["code"] == "name_taken"
    assert admin.post("/connections/crm/test")["reply"] == "It answered with HTTP 200."
    assert service.requests[-1].headers["X-Key"] == SECRET

    replies.append(changed := change(admin, rate="600/min", roles=["finance"]))
    assert (changed["rate"], changed["roles"], changed["options"]) == ("600/min", ["finance"], given["options"])
    assert change(admin, options={"approve_writes": None})["options"]["approve_writes"] is False
    assert "kind" in change(admin, 400, kind="mcp")["details"]
    service.replies["/"] = [Reply({"bad": SECRET}, status=401)]
    replies.append(failure := admin.post("/connections/crm/test", expect=502))
    assert "HTTP 401" in failure["message"]

    settings.QADRA_HTTP_ALLOW, calls = [], len(service.requests)
    assert "only the system administrator" in admin.post("/connections/crm/test", expect=502)["message"]
    assert len(service.requests) == calls
    replies.append(admin.get("/connections/crm"))
    admin.call("DELETE", "/connections/crm", expect=204)
    entries = list(
        AuditEntry.objects.filter(kind="connection").order_by("created_at").values("who", "action", "changes")
    )
    assert [entry["action"] for entry in entries] == ["added", "changed", "changed", "deleted"]
    assert {entry["who"] for entry in entries} == {admin.user.username}
    assert SECRET not in str([replies, entries])


@pytest.mark.usefixtures("package")
def test_private_addresses_files_and_sockets_are_the_system_administrators(admin, service, settings, tmp_path):
    settings.QADRA_HTTP_ALLOW, ledger = [], {"kind": "ledger", "url": "ledger://books.invalid"}
    admin.post("/connections", CRM)
    for given in [
        {"url": service.url},
        {"url": f"http://localhost:{service.url.rpartition(':')[2]}"},
        {"oauth": OAUTH | {"token_url": service.url}},
        {"oauth": OAUTH | {"authorize_url": service.url}},
        {"kind": "database", "url": f"sqlite:///{tmp_path}/shop.db"},
        {"kind": "database", "url": "sqlite:///~no-such-user/shop.db"},
        {"kind": "docker", "url": f"unix://{tmp_path}/engine.sock"},
        {"kind": "kubernetes", "url": f"https://cluster.invalid?token_file={tmp_path}/token"},
        ledger | {"options": {"from": "ann", "chart": service.url}},
    ]:
        refusals = [admin.post("/connections", CRM | given | {"name": "new"}, expect=400)]
        refusals += [] if "kind" in given else [change(admin, 400, **given)]
        assert all("only the system administrator" in each["message"] for each in refusals), given
    (secret := tmp_path / "chart").write_text(SECRET)
    admin.post("/connections", ledger | {"name": "books", "options": {"from": "ann", "chart": str(secret)}})
    assert (STORED["books"], PREPARED) == (str(secret), [{"in_transaction": False, "is_trusted": False}])
    assert not service.requests


def test_an_admin_cannot_touch_the_system_administrators_connection(admin, root, outsider, service):  # noqa: F811
    root.post("/connections", CRM | {"url": service.url, "oauth": OAUTH, "roles": ["finance"]})
    shown = admin.get("/connections/crm")
    assert (shown["may_edit"], shown["oauth"]) == (False, None)
    change(admin, 403, roles=[])
    admin.call("DELETE", "/connections/crm", expect=403)
    admin.post("/connections/crm/test", expect=403)
    admin.post("/connections", CRM, expect=409)
    admin.post("/connections", {"name": "crm", "kind": "model", "provider": "openai"}, expect=409)
    outsider.get("/connections/crm", expect=404)


def test_a_new_origin_drops_the_secrets_that_were_for_the_old_one(admin):
    secrets = {"headers": {"X-Key": SECRET}, "oauth": OAUTH}
    admin.post("/connections", CRM | secrets)
    change(admin, url="https://crm.invalid:443/v2", oauth={"token_url": "https://id.invalid/v2/token", "scope": "a"})
    assert (stored().headers, stored().oauth.client_secret) == (secrets["headers"], SECRET)

    assert "OAuth client secret" in change(admin, oauth={"token_url": "https://other.invalid/token"})["warnings"][0]
    assert (stored().headers, stored().oauth.client_secret, stored().oauth.scope) == (secrets["headers"], "", "a")
    for url in ("https://crm.invalid:8443", "http://crm.invalid:8443", "http://other.invalid:8443"):
        change(admin, **secrets, trusted_source=True)
        assert "the headers and the OAuth client" in change(admin, url=url)["warnings"][0]
        assert (stored().headers, stored().oauth) == ({}, None)
        assert not admin.get("/connections/crm")["trusted_source"]


def test_a_stored_secret_cannot_be_shown_by_declaring_it_plain(admin):
    url = f"https://hooks.invalid/{SECRET}?code={SECRET}"
    admin.post("/connections", CRM | {"url": url, "headers": {"X-Key": SECRET}})
    for part in ("path", "code", "x-key"):
        assert "give its value again" in change(admin, 400, plain=[part])["message"]
    assert SECRET in change(admin, url=url, plain=["path"])["address"]


def test_the_system_administrator_vouches_only_for_addresses_that_they_give(admin, root):  # noqa: F811
    admin.post("/connections", CRM | {"oauth": OAUTH})
    for changes in (
        {"rate": "1/s"},
        {"url": "https://crm.invalid/v2"},
        {"oauth": {"scope": "read"}},
        {"url": "https://other.invalid", "oauth": OAUTH},
    ):
        change(root, **changes)
        assert not stored().is_trusted, changes
    change(root, url="https://third.invalid")
    assert stored().is_trusted


def test_a_tenant_has_only_so_many_connections(admin, root, monkeypatch):  # noqa: F811
    monkeypatch.setattr(access, "MAX_CONNECTIONS", 1)
    admin.post("/connections", CRM)
    assert "with 1 connections" in admin.post("/connections", CRM | {"name": "more"}, expect=409)["message"]
    root.post("/connections", CRM | {"name": "more"})
    change(admin, rate="1/s")


def test_an_edit_does_not_undo_what_happened_while_it_was_prepared(admin):
    admin.post("/connections", CRM | {"headers": {"X-Key": SECRET}})
    draft = editing.draft_change(system := Actor.system(admin.tenant), "crm", ConnectionChanges(rate="1/s"))
    for meanwhile in (lambda: change(admin, headers={}), lambda: admin.call("DELETE", "/connections/crm")):
        meanwhile()
        with pytest.raises(Conflict, match="someone else has just changed"):
            editing.commit(system, draft)
    assert not Connection.objects.exists()
