"""The admin's pages of connections."""

import gzip

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from qadra import connections
from qadra.core.models import AuditEntry, Connection
from tests.connections.package_kinds import PREPARED, STORED, package  # noqa: F401
from tests.pages.conftest import visit

LIST, SECRET = "/admin/core/connection/", "open-sesame-1234"
ADD = f"{LIST}add/"


def page(name, action="change"):
    return f"{LIST}{Connection.objects.get(name=name).pk}/{action}/"


@pytest.mark.usefixtures("package")
def test_an_admin_gives_a_kinds_options_and_its_document_and_nothing_is_fetched_in_a_transaction(admin):
    browser = visit(admin)
    assert "Such as Ann <ann@example.com>" in browser.get(ADD).words
    typed = {"ledger-from": "ann", "ledger-books": "a\r\nb", "ledger-version": "2", "queue-books": "on"}
    form = browser.fill(ADD, kind="ledger", name="books", url="ledger://books.invalid", only_tables="left", **typed)
    words = browser.post(ADD, form | {"ledger-chart": SimpleUploadedFile("c", b"bad")}).words
    assert ("The chart is bad" in words, "Choose the file again" in words) == (True, True)
    assert not Connection.objects.exists()
    for content in [gzip.compress(b"assets")] * 2:
        upload = SimpleUploadedFile("chart.gz", content)
        assert browser.post(ADD, form | {"ledger-chart": upload}).status_code == 302
    chosen = {"from": "ann", "pages": 10, "version": 2, "books": ["a", "b"], "strict": True, "approve_writes": False}
    assert (Connection.objects.get().options, STORED["books"]) == (chosen, "assets")
    assert AuditEntry.objects.filter(kind="connection").count() == 1
    with_another_file = browser.post(ADD, form | {"ledger-chart": SimpleUploadedFile("chart.gz", b"debts")})
    assert 'there is a connection "books" already' in with_another_file.words.lower()

    form = browser.fill(page("books"), **{"ledger-pages": "5", "ledger-strict": []})
    assert not {"kind", "headers", "oauth_token_url", "only_tables", "queue-books"} & set(form)
    browser.post(page("books"), form)
    assert (Connection.objects.get().options, STORED["books"]) == (chosen | {"pages": 5, "strict": False}, "assets")
    browser.post(page("books"), browser.fill(page("books"), **{"ledger-chart-url": "https://books.invalid/chart"}))
    assert STORED["books"] == "https://books.invalid/chart"
    assert PREPARED == [{"in_transaction": False, "is_trusted": False}] * 4


def test_an_admin_tests_a_connection_as_they_save_it_or_later_and_removes_it(admin, service, settings):
    browser = visit(admin)
    form = browser.fill(ADD, name="crm", url=service.url, _continue="Save and test")
    assert "“crm” works. It answered with HTTP 200." in browser.submit(ADD, form).words
    assert browser.post(ADD, form).status_code == 302
    assert len(service.requests) == 1
    settings.QADRA_HTTP_ALLOW = []
    button = browser.get(LIST).page.select_one("[aria-label='Test crm']")
    assert "only the system administrator" in browser.submit(button["formaction"], {"from_list": "1"}).words
    assert "only the system administrator" in browser.post(ADD, browser.fill(ADD, name="b", url=service.url)).words
    browser.post(page("crm", "delete"), browser.fill(page("crm", "delete")))
    assert not Connection.objects.exists()


def test_an_oauth_client_keeps_its_secret_unseen_until_its_origin_changes(admin):
    def saves(**typed):
        response = browser.submit(page("crm"), browser.fill(page("crm"), **typed))
        return response.words, connections.credentials(Connection.objects.get()).oauth

    browser, urls = visit(admin), {f"oauth_{each}_url": f"https://id.invalid/{each}" for each in ("token", "authorize")}
    client = {"oauth_client_id": "qadra", "oauth_client_secret": SECRET, **urls}
    refused = browser.post(ADD, browser.fill(ADD, name="crm", url="https://crm.invalid", rate="fast", **client))
    assert [bool(each.page.select(".collapse")) for each in (browser.get(ADD), refused)] == [True, False]
    browser.post(ADD, browser.fill(ADD, name="crm", url="https://crm.invalid", **client))
    shown = browser.get(page("crm"))
    assert "not connected" in shown.words
    assert SECRET not in shown.text
    assert saves(oauth_scope="read")[1].client_secret == SECRET
    words, oauth = saves(url="https://other.invalid")
    assert ("dropped: the OAuth client secret" in words, oauth.client_secret) == (True, "")
    assert saves(oauth_token_url="")[1] is None


def test_an_admin_only_sees_the_system_administrators_connection_who_edits_those_of_any_tenant(admin, root, outsider):
    connections.save(admin.tenant, "crm", "https://crm.invalid", headers={"X-Key": "short"})
    browser = visit(admin)
    words = browser.get(page("crm")).words
    assert ("only they can change it" in words, "X-Key" in words) == (True, False)
    assert [browser.post(page("crm", each), {"post": "yes"}).status_code for each in ("change", "delete")] == [403, 403]
    browser.post(ADD, browser.fill(ADD, name="own", url="https://own.invalid", tenant=outsider.tenant.pk))
    assert Connection.objects.get(name="own").tenant == admin.tenant

    outsider.post("/connections", {"name": "theirs", "kind": "http", "url": "https://theirs.invalid"})
    visit(root).post(page("theirs"), visit(root).fill(page("theirs"), rate="2/s"))
    theirs = Connection.objects.get(name="theirs")
    assert (theirs.tenant, theirs.rate, theirs.is_trusted) == (outsider.tenant, "2/s", False)
