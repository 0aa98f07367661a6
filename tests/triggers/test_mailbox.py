import io
import json
import re
import socket
import time
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import OperationalError
from django.utils import timezone

from flows.services import provenance
from flows.triggers import firing
from flows.triggers.mailbox import imap, polling
from flows.triggers.mailbox.kind import IMAP
from flows.triggers.models import Mailbox
from qadra import connections
from qadra.connections.client import ConnectionClient
from qadra.core import dependents, eventloop, periodic
from qadra.core.errors import Invalid, QadraError
from qadra.core.storage import StoredFile
from tests.api import at_once
from tests.graphs import graph, line, node
from tests.pages.conftest import visit
from tests.services import eventually
from tests.tools import mailpit
from tests.triggers.conftest import add, change, execution_of, firings, started, untrusted
from tests.triggers.dovecot import dovecot, mail
from tests.triggers.test_command import qadra


@pytest.fixture
def account(operator):
    """A mail account, which is the connection `desk`."""
    account = dovecot().account()
    connections.save(operator.tenant, "desk", account.url())
    return account


def poll():
    """Have the worker poll every mailbox now, and wait until it has."""

    def is_idle():
        margin = timedelta(seconds=10)  # for a claim that is made between reading the clock and the table
        return not Mailbox.objects.filter(due__lt=polling.MailboxQueue().lease_end() + margin).exists()

    periodic.run_soon(polling.poll_due)
    eventually(is_idle)
    Mailbox.objects.exclude(due=None).update(due=timezone.now())
    periodic.run_soon(polling.poll_due)
    eventually(is_idle)


def watch(member, flow=None, **fields):
    return add(member, flow, **{"connection": "desk", "poll_seconds": 3600, **fields})


def subjects(member, trigger):
    poll()
    return [execution["input"]["subject"] for execution in started(member, trigger)]


def failures(member, trigger):
    return [each["message"] for each in firings(member, trigger) if each["outcome"] == "failed"]


def test_a_mail_starts_an_untrusted_execution_with_its_attachments_and_stays_unread(operator, member, account):
    trigger = add(operator, connection="desk", poll_seconds=1)
    headers = {"Cc": "a@example.org, Bo <b@example.org>", "Date": "Tue, 01 Dec 2026 09:30:00 +0100"}
    headers |= {"Message_ID": "<2@example.org>", "In_Reply_To": "<1@x>", "References": "<0@x> <1@x>"}
    account.deliver(mail("Größe {{ 7 * 7 }}", attachments=[("März.pdf", b"%PDF\x00\xff\r\n")], **headers))
    [fired] = eventually(lambda: firings(operator, trigger))
    given = execution_of(operator, fired)["input"]
    assert set(given) == set(polling.NAMES)
    [file] = given.pop("attachments")
    assert given.pop("headers")["cc"] == headers["Cc"]
    assert given == {
        "from": "carla@example.org",
        "from_name": "Carla Client",
        "reply_to": "carla@example.org",
        "to": ["support@example.com"],
        "cc": ["a@example.org", "b@example.org"],
        "subject": "Größe {{ 7 * 7 }}",
        "text": "Where is my order?",
        "html": "",
        "date": "2026-12-01T09:30:00+01:00",
        "is_automatic": False,
        "message_id": "<2@example.org>",
        "in_reply_to": "<1@x>",
        "references": ["<0@x>", "<1@x>"],
        "problems": [],
        "original": None,
    }
    assert (file["name"], file["content_type"]) == ("März.pdf", "application/pdf")
    assert member("otis", "operator").send("GET", f"/files/{file['id']}").getvalue() == b"%PDF\x00\xff\r\n"
    member("uma", "user").get(f"/files/{file['id']}", expect=404)
    assert untrusted(fired) == ['the mailbox "first"']
    with account.session() as server:
        assert b"UNSEEN 1" in server.status("INBOX", "(UNSEEN)")[1][0]


def test_a_mails_attachments_are_sent_on_once_the_rule_untrusted_has_asked_for_approval(operator, approver, account):
    outbox = mailpit.shared().empty()
    connections.save(operator.tenant, "out", outbox.url(), options={"from": "support@example.com"})
    call_command("tool", "set", "send_email", "--approval", "untrusted", stdout=io.StringIO())
    reply = {"to": ["{{ from }}"], "subject": "Re", "text": "Back.", "attachments": "{{ attachments }}"}
    trigger = watch(operator, line(node("Tool", tool="send_email", target="out", arguments=reply)))
    account.deliver(mail(attachments=[("scan.pdf", bytes(range(256)))]))
    poll()
    [approval] = eventually(lambda: approver.get("/approvals")["results"])
    approver.post(f"/approvals/{approval['id']}/approve")
    [file] = eventually(outbox.mails)[0].iter_attachments()
    assert (file.get_filename(), file.get_content()) == ("scan.pdf", bytes(range(256)))
    operator.until(started(operator, trigger)[0], lambda execution: execution["status"] == "completed")
    operator.call("DELETE", f"/flows/{trigger['flow_id']}")
    assert not Mailbox.objects.exists()


def test_old_mail_starts_nothing_unless_it_is_asked_for_and_mail_waits_out_a_pause(operator, account, monkeypatch):
    monkeypatch.setattr(imap, "SEARCH_WINDOW", 2)
    monkeypatch.setattr(polling, "BATCH", 2)
    account.deliver(*map(mail, "abc"), arrived_at=time.time() - 5)
    new, every = watch(operator, is_active=False), watch(operator, include_existing=True)
    account.deliver(mail("d"))
    assert (subjects(operator, every), started(operator, new)) == (list("abcd"), [])
    change(operator, new, is_active=True)
    poll()
    account.deliver(mail("moved here"), arrived_at=time.time() - 86_400)
    assert subjects(operator, new) == ["d", "moved here"]
    account.deliver(mail("old"), folder="Other", arrived_at=time.time() - 5)
    change(operator, every, folder="Other")
    account.deliver(mail("e"), folder="Other")
    assert subjects(operator, every)[5:] == ["e"]


def test_a_renumbered_folder_starts_only_what_is_new(operator, account):
    old, twin = mail("old"), b"Subject: twin\r\n\r\nIt has no id and no date."
    account.deliver(old, folder="Desk", arrived_at=time.time() - 5)
    trigger = watch(operator, folder="Desk")
    account.deliver(first := mail("first"), twin, twin, late := mail("restored late"), folder="Desk")
    assert subjects(operator, trigger) == ["first", "twin", "twin", "restored late"]
    with account.session() as server:
        server.delete("Desk")
    account.deliver(mail("new"), twin, first, old, twin, twin, folder="Desk")
    poll()
    account.deliver(late, folder="Desk")
    assert subjects(operator, trigger)[4:] == ["new", "twin"]


def test_each_message_starts_once_although_polls_crash_and_overlap(operator, account, monkeypatch):
    fire, calls = firing.fire, []

    def fire_and_crash(*arguments):
        fire(*arguments)
        calls.append(None)
        if len(calls) % 3 == 0:
            raise OperationalError("the worker dies before it commits")

    def take_over():
        while len(started(operator, trigger)) < 8:
            Mailbox.objects.update(due=timezone.now())
            with periodic.surviving("a worker"):
                polling.poll_due()
            time.sleep(0.3)

    trigger = watch(operator)
    poll()
    monkeypatch.setattr(firing, "fire", fire_and_crash)
    account.deliver(*(mail(str(number), attachments=[("a.txt", b"a")]) for number in range(8)))
    at_once(take_over, take_over, take_over)
    assert subjects(operator, trigger) == list("01234567")
    assert len(calls) > 8
    eventually(lambda: StoredFile.objects.count() == 8)


def test_a_worker_that_takes_over_goes_on_from_where_the_last_one_really_stopped(operator, account):
    trigger = watch(operator)
    poll()
    listed_earlier = Mailbox.objects.get()
    account.deliver(mail("once"))
    poll()
    listed_earlier.claims = Mailbox.objects.get().claims
    polling.MailboxQueue().work(listed_earlier)
    assert subjects(operator, trigger) == ["once"]


def test_a_bad_message_is_logged_and_holds_up_no_other(operator, account, settings, monkeypatch):
    download = imap.Folder.download

    def download_but_the_fourth(folder, uid):
        return download(folder, 999 if uid == 4 else uid)

    monkeypatch.setattr(imap.Folder, "download", download_but_the_fourth)
    settings.QADRA_MAX_FILE_BYTES = 5000
    flow = graph("start>end", start=node("Start", inputs=["subject", {"name": "scan", "type": "file"}]))
    given = {"subject": "{{ subject }} by {{ from }}", "scan": "{{ attachments[0] }}"}
    trigger = watch(operator, flow, input=given, condition="not is_automatic")
    files = [("a.pdf", b"a"), ("b.pdf", b"b")]
    away = mail("away", attachments=files, Auto_Submitted="auto-replied")
    account.deliver(mail("huge", "x" * 6000), mail("bare"), away, mail("lost"), mail("good", attachments=files))
    eventually(lambda: subjects(operator, trigger) == ["good by carla@example.org"])
    huge, bare, waiting, lost = failures(operator, trigger)
    assert huge.startswith('the message "huge" from Carla Client <carla@example.org>: it is larger than 5,000 bytes')
    assert re.search('"bare" .* the trigger.s input', bare)
    assert waiting.startswith("cannot download a message")
    assert re.search('"lost" .* tried 3 times', lost)
    assert [file.name for file in StoredFile.objects.all()] == ["a.pdf"]


def test_a_message_that_fails_its_whole_batch_is_singled_out(operator, account, monkeypatch):
    fetch = imap.IMAPClient.fetch

    def hang_up_at_the_second(server, uids, data):
        if 2 in uids:
            server.socket().shutdown(socket.SHUT_RDWR)
        return fetch(server, uids, data)

    monkeypatch.setattr(imap.IMAPClient, "fetch", hang_up_at_the_second)
    account.deliver(*map(mail, "abc"))
    trigger = watch(operator, include_existing=True)
    eventually(lambda: subjects(operator, trigger) == ["a", "c"])
    assert failures(operator, trigger)[-1].startswith("the message with the UID 2: cannot download")


def test_a_message_that_cannot_be_read_exactly_says_so_and_brings_its_original(operator, account):
    trigger = watch(operator)
    account.deliver(raw := b"Subject: Menu\r\nContent-Type: text/plain; charset=utf-8\r\n\r\nCaf\xe9")
    poll()
    [fired] = firings(operator, trigger)
    given = execution_of(operator, fired)["input"]
    assert given["text"] == "Café"
    assert given["problems"][0] in fired["message"]
    assert operator.send("GET", f"/files/{given['original']['id']}").getvalue() == raw


def test_a_problem_is_logged_once_and_mail_waits_until_it_is_mended(operator, account):
    connections.save(operator.tenant, "desk", account.url(password="the-wrong-password"))
    trigger = watch(operator, flow := operator.save(line()))
    account.deliver(mail("patient"))
    poll()
    poll()
    assert failures(operator, trigger) == ["cannot sign in: [AUTHENTICATIONFAILED] Authentication failed."]
    assert operator.get(f"/triggers/{trigger['id']}")["blocked_because"].startswith("cannot sign in")
    operator.call("PATCH", f"/flows/{flow['id']}", {"is_active": False})
    connections.save(operator.tenant, "desk", account.url())
    assert not subjects(operator, trigger)
    assert "is not active" in failures(operator, trigger)[1]
    operator.call("PATCH", f"/flows/{flow['id']}", {"is_active": True})
    assert subjects(operator, trigger) == ["patient"]
    assert operator.get(f"/triggers/{trigger['id']}")["status"] == "active"
    change(operator, trigger, folder="INBOXX")
    poll()
    assert failures(operator, trigger)[-1].endswith('there is no such folder; did you mean "INBOX"?')


def test_a_connections_roles_decide_who_may_have_it_read(operator, admin, member, account):
    desk = connections.save(operator.tenant, "desk", account.url(), roles=["support"], trusted_source=True)
    connections.save(operator.tenant, "web", "https://example.com")
    sue = member("sue", "operator", "support")
    assert "role support" in watch(operator, expect=403)["message"]
    watch(admin, run_as="sue", expect=403)
    assert "not imap" in watch(sue, connection="web", expect=400)["message"]
    assert 'did you mean "desk"' in watch(sue, connection="dsek", expect=400)["message"]
    trigger = watch(sue, sue.save(line(), name="triage"))
    change(operator, trigger, run_as="olive", expect=403)
    account.deliver(mail("one"))
    poll()
    assert provenance.sources([firings(sue, trigger)[0]["execution_id"]]) == {provenance.connection(desk.pk)}
    assert [found.names for found in dependents.of(desk)] == [["first (mailbox of triage)"]]

    connections.save(operator.tenant, "desk", account.url(), roles=["legal"])
    account.deliver(mail("two"))
    assert subjects(sue, trigger) == ["one"]
    desk.delete()
    assert "has been removed" in sue.get(f"/triggers/{trigger['id']}")["blocked_because"]
    connections.save(operator.tenant, "again", account.url())
    change(sue, trigger, connection="again")
    assert subjects(sue, trigger) == ["one", "two"]


def test_the_log_quotes_no_mail_of_a_connection_that_has_roles(operator, member, account):
    connections.save(operator.tenant, "desk", account.url(), roles=["legal"])
    account.deliver(mail("Dismissal", "7"), mail("Dismissal", "Dismiss Carla"))
    flow = graph("start>end", start=node("Start", inputs=[{"name": "text", "type": "number"}]))
    trigger = watch(member("lee", "operator", "legal"), flow, include_existing=True)
    poll()
    first, second = (each["message"] for each in firings(operator, trigger))
    assert re.fullmatch(r"the message that arrived at [\d :-]+ UTC", first)
    assert re.fullmatch(r'the message that arrived at [\d :-]+ UTC: "text" must be a number, not text', second)


def test_a_silent_server_holds_up_no_other_mailbox(operator, account):
    trigger = watch(operator)
    poll()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connections.save(operator.tenant, "silent", f"imap://a:the-password@127.0.0.1:{silent.getsockname()[1]}")
        stuck = watch(operator, connection="silent")
        periodic.run_soon(polling.poll_due)
        with silent.accept()[0]:
            account.deliver(mail())
            Mailbox.objects.filter(trigger=trigger["id"]).update(due=timezone.now())
            eventually(lambda: firings(operator, trigger))
            assert not firings(operator, stuck)


def test_a_connection_checks_the_certificate_and_the_address(operator, settings):
    def tried(url, **options):
        client = ConnectionClient(connections.save(operator.tenant, "desk", url, **options))
        try:
            return eventloop.submit(IMAP.test(client)).result()
        except QadraError as error:
            return error.message

    account = dovecot().account("jürgen müller")
    account.deliver(mail())
    for url in (account.url(), account.url("imap+tls"), account.url("imap", ca=False)):
        assert tried(url) == "It signed in. INBOX holds 1 message."
    for scheme in ("imaps", "imap+tls"):
        assert "certificate is not trusted" in tried(account.url(scheme, ca=False))
        assert "mismatch" in tried(account.url(scheme, host="localhost"))
    assert "use imap+tls://" in tried(account.url("imap+tls").replace("imap+tls", "imaps"))

    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    assert "signed in" in tried(account.url("imap", ca=False), is_trusted=False)
    with pytest.raises(Invalid, match="names a file"):
        tried(account.url(), is_trusted=False)
    settings.QADRA_HTTP_ALLOW = []
    trigger = watch(operator)
    poll()
    assert "only the system administrator" in failures(operator, trigger)[0]
    for url, cause in (("imaps://mail.example", "a password"), ("imaps://a:b@mail.example/INBOX", "no path")):
        with pytest.raises(Invalid, match=cause):
            connections.save(operator.tenant, "other", url)


def test_a_mailbox_is_managed_by_command_on_its_page_and_in_the_admin(admin, account):
    flow = admin.save(line(), name="triage")
    printed = qadra("add", "triage", "mail", "--mailbox", "desk", "--as", "ada", "--trusted-source")
    assert "reads: INBOX of desk, every 30 s" in printed
    changed = json.loads(qadra("change", "triage", "mail", "--no-trusted-source", "--folder", "Desk", "--json"))
    assert (changed["trusted_source"], changed["folder"], changed["cron"]) == (False, "Desk", None)

    browser, path = visit(admin), f"/flows/{flow['id']}/triggers/new-mailbox/"
    page = browser.submit(path, browser.fill(path, name="second", connection="desk", trusted_source="True"))
    assert "INBOX of desk, every 30 s Source Trusted by an admin" in page.words
    path = f"/triggers/{changed['id']}/"
    assert "Saved" in browser.submit(path, browser.fill(path, poll_seconds="5")).words
    assert "Desk of desk, every 5 s" in qadra("list")
    assert "Desk of desk" in browser.get("/admin/triggers/trigger/").words
