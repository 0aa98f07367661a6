"""`send_email`, and connections of the kind `smtp`, against real mail servers."""

import asyncio
import base64
from contextlib import ExitStack
from io import StringIO

import pytest
from aiosmtpd.controller import Controller
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.utils import timezone

from agents.sources.mail import draft
from flows.triggers.mailbox import messages
from qadra.connections import editing
from qadra.connections.schemas import NewConnection
from qadra.core import storage
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.core.models import Member
from tests import services
from tests.graphs import graph, line, node
from tests.pages.conftest import visit
from tests.tools import mailpit
from tests.tools.conftest import approved, call, tenant

SENDER = "Shop Support <help@shop.example>"
HELLO = {"to": ["ann@example.com"], "subject": "Hello", "text": "Hello, Ann."}


def add(url, name="mail", *, by=None, sender=SENDER, **options):
    new = NewConnection(name=name, url=url, kind="smtp", options={"from": sender, **options})
    return editing.add(by or Actor.system(tenant()), new, replace=True)


def actor(member):
    return Actor.of(Member.objects.get(user=member.user))


def upload(member, name, content=b"%PDF"):
    return str(storage.store(actor(member), name, ContentFile(content)).id)


def request(member, *, expect=201, **arguments):
    body = {"tool": "send_email", "target": "mail", "arguments": HELLO | arguments}
    return member.post("/approvals", body, expect=expect)


@pytest.fixture
def server(transactional_db):
    """Mailpit, which requires STARTTLS and a login, as the connection `mail`."""
    add((running := mailpit.shared().empty()).url())
    return running


@pytest.fixture
def send(operator, approver):
    """Sends a mail once it is approved, and gives the result or the error."""

    def approve_and_send(*, expect=None, **arguments):
        mail = HELLO | arguments
        approval_id = approved(operator, approver, agent=None, tool="send_email", target="mail", arguments=mail)
        return call(operator, "send_email", "mail", approval_id=approval_id, expect=expect, **mail)

    return approve_and_send


class Script:
    """The handler of a server that misbehaves. `replies[COMMAND]` are given first: a line, "hang up" or "stall"."""

    def __init__(self):
        self.replies, self.mails = {}, []

    async def _reply(self, command, server):
        reply = (self.replies.get(command) or ["250 OK"]).pop(0)
        if reply == "hang up":
            server.transport.abort()
        elif reply == "stall":
            await asyncio.Event().wait()
        return reply

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return await self._reply("RCPT", server)

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(envelope.content)
        return await self._reply("DATA", server)

    async def handle_AUTH(self, server, session, envelope, arguments):
        return f"535 no such login: {arguments[-1]}"


@pytest.fixture
def scripted(transactional_db):
    """A server without TLS or SMTPUTF8 that takes 10,000 bytes, as the connection `mail`."""
    script, limits = Script(), {"enable_SMTPUTF8": False, "data_size_limit": 10_000, "auth_require_tls": False}
    controller = Controller(script, hostname="127.0.0.1", port=services.free_port(), **limits)
    controller.start()
    script.address = f"127.0.0.1:{controller.port}"
    add(f"smtp://{script.address}")
    yield script
    controller.stop()


def test_a_flow_replies_with_an_attachment_once_the_approver_has_read_the_mail(user, operator, approver, server):
    arguments = {
        "to": ["{{ customer }}"],
        "cc": ["archive@shop.example"],
        "subject": "Re: Order 7",
        "text": "Here it is.\n.\n..and thanks",
        "attachments": ["{{ invoice }}"],
        "in_reply_to": "2@example.com",
        "references": "<0@example.com> <ü@example.com><1@shop.example>",
    }
    start = node("Start", inputs=[{"name": "invoice", "type": "file"}, {"name": "customer"}])
    reply = node("Tool", tool="send_email", target="mail", arguments=arguments)
    flow = operator.save(graph("start>reply>end", start=start, reply=reply, end=node("End", output="{{ reply }}")))
    content = bytes(range(256)) * 8
    execution = user.run(
        flow, {"invoice": upload(user, "invoice.pdf", content), "customer": "Lee, Ann <ann@example.com>"}
    )

    [approval] = approver.get("/approvals")["results"]
    assert approval["details"] == {
        "From": '"Shop Support" <help@shop.example>',
        "To": '"Lee, Ann" <ann@example.com>',
        "Cc": "archive@shop.example",
        "Subject": "Re: Order 7",
        "In reply to": "<2@example.com>",
        "Attachments": "invoice.pdf (2.0\xa0KB)",
        "Text": arguments["text"],
    }
    assert "to ann@example.com, archive@shop.example" in approval["effect"]
    assert "invoice.pdf" not in approval["effect"]
    assert "Subject Re: Order 7" in visit(approver).get(f"/inbox/{approval['id']}/").words
    assert not server.mails()

    approver.post(f"/approvals/{approval['id']}/approve")
    result, [mail] = user.rested(execution)["output"], server.mails()
    accepted = ["ann@example.com", "archive@shop.example"]
    assert result == {"message_id": mail["Message-ID"], "accepted": accepted, "refused": []}
    assert (mail["From"], mail["To"], mail["Cc"], mail["Bcc"]) == (SENDER, approval["details"]["To"], accepted[1], None)
    assert (mail["In-Reply-To"], mail["Auto-Submitted"]) == ("<2@example.com>", "auto-replied")
    assert mail["References"].split() == ["<0@example.com>", "<1@shop.example>", "<2@example.com>"]
    assert mail.get_body().get_content().splitlines() == arguments["text"].splitlines()
    [attachment] = mail.iter_attachments()
    assert (attachment.get_filename(), attachment.get_content_type()) == ("invoice.pdf", "application/pdf")
    assert attachment.get_content() == content
    assert server.latest()["Username"] == mailpit.USER


def test_nothing_is_sent_without_an_approval_or_by_a_built_in_agent(operator, server):
    assert call(operator, "send_email", "mail", expect=403, **HELLO)["code"] == "approval_required"
    for agent in ("assistant", "ops", "data", "knowledge", "supervisor"):
        assert call(operator, "send_email", "mail", agent=agent, expect=403, **HELLO)["code"] == "tool_refused"
    approval = request(operator)
    add(server.url(), sender="ceo@shop.example")
    changed = call(operator, "send_email", "mail", approval_id=approval["id"], expect=403, **HELLO)
    assert (changed["code"], server.mails()) == ("approval_mismatch", [])


def test_an_agent_that_is_given_the_tool_sends_as_the_rule_says_and_attaches_no_strangers_file(
    operator, user, server, model
):
    call_command("tool", "set", "send_email", "--approval", "arguments.to != ['ann@example.com']", stdout=StringIO())
    mail = HELLO | {"target": "mail", "reason": "She asked."}
    stolen, elsewhere = {"attachments": [upload(user, "salaries.csv")]}, {"to": ["eve@example.com"]}
    model.replies = [[("send_email", mail | change)] for change in (stolen, {}, elsewhere)]
    execution = operator.run(line(node("Agent", prompt="Write", instructions="Help.", tools=["send_email:mail"])))
    assert "attachment 1 is not a stored file" in model.requests[1].body.decode()
    assert [(mail["To"], mail.is_multipart()) for mail in server.mails()] == [("ann@example.com", False)]
    [approval] = operator.get("/approvals")["results"]
    assert (execution["status"], approval["details"]["To"]) == ("paused", "eve@example.com")


def test_a_mailbox_trigger_reads_our_mail_as_automatic_and_its_names_make_a_reply(send, server):
    sent = send(subject="Größe")
    names = messages.read(server.sources()[0], arrived_at=timezone.now()).names
    assert (names["is_automatic"], names["subject"]) == (True, "Größe")
    send(to=[names["reply_to"]], in_reply_to=names["message_id"], references=names["references"])
    assert server.mails()[1]["In-Reply-To"] == sent["message_id"]


def test_a_reply_in_a_long_thread_refers_to_its_first_mail_and_its_latest(send, server):
    thread = [f"<{number}@example.com>" for number in range(300)]
    send(references=thread[:-1], in_reply_to=thread[-1])
    assert server.mails()[0]["References"].split() == [thread[0], *thread[-50:]]


def test_names_domains_subjects_and_files_arrive_as_written_in_any_script(operator, send, server):
    add(server.url(), sender="Bücher & Söhne <post@bücher.example>")
    name, subject = "Müller, Jörg (Einkauf) " + "山田" * 20, "Größe 😀 " * 30 + "ok"
    file_name, text = "Überweisung für " + "請求書" * 30 + ".eml", "Grüße 😀 " * 300
    to = [f"{name} <jorg@straße.example>", '"O\'Neil \\"Bo\\"" <bo+x@example.com>']
    approval = request(operator, to=to)
    assert "<jorg@straße.example> (jorg@xn--strae-oqa.example)" in approval["details"]["To"]
    send(to=to, subject=subject, text=text, attachments=upload(operator, file_name))
    read = server.latest()
    assert read["From"] == {"Name": "Bücher & Söhne", "Address": "post@xn--bcher-kva.example"}
    assert read["To"] == [
        {"Name": name, "Address": "jorg@xn--strae-oqa.example"},
        {"Name": 'O\'Neil "Bo"', "Address": "bo+x@example.com"},
    ]
    assert (read["Subject"], read["Text"].rstrip("\r\n")) == (subject, text)
    assert [(each["FileName"], each["Size"]) for each in read["Attachments"]] == [(file_name, 4)]
    [source] = server.sources()
    assert source.isascii()
    assert max(map(len, source.splitlines())) < 120
    assert send(to="用户@example.com")["accepted"] == [server.latest()["To"][0]["Address"]] == ["用户@example.com"]


def test_text_that_looks_like_a_header_stays_text(operator, send, server):
    encoded = "=?utf-8?q?a=0D=0ABcc:_eve@example.com?="
    file = upload(operator, f"{encoded}\n\u202efdp.exe")
    for subject, arrives in ((encoded, encoded), ("Hi\r\nBcc: eve@example.com", "Hi Bcc: eve@example.com")):
        send(to=[f'"{subject}" <ann@example.com>'], subject=subject, text="\r.\r\nQUIT\n.", attachments=[file])
        read = server.latest()
        assert (read["Subject"], read["Bcc"], read["Text"].split()) == (arrives, [], [".", "QUIT", "."])
        assert read["To"] == [{"Name": arrives.replace("=?", "= ?"), "Address": "ann@example.com"}]
        assert read["Attachments"][0]["FileName"] == "=_utf-8?q?a=0D=0ABcc:_eve@example.com?=__fdp.exe"
    assert {mail["Auto-Submitted"] for mail in server.mails()} == {"auto-generated"}


def test_a_mail_that_cannot_be_sent_is_refused_before_anyone_is_asked(operator, server):
    many = [f"a{number}@example.com" for number in range(60)]
    for address in (
        "ann",
        "ann@example.com, eve@example.com",
        "ann@example.com, Eve <eve@example.com>",
        "ann@example.com\r\nBcc: eve@example.com",
        "eve%evil.example@shop.example",
        "=?utf-8?q?eve?=@example.com",
        "ann@exa mple.com",
        "ann@",
    ):
        assert '"to.0" must' in request(operator, to=[address], expect=400)["message"], address
    for arguments, cause in (
        ({"to": []}, '"to"'),
        ({"to": many, "cc": many}, "100 addresses between them"),
        ({"subject": "x" * 901}, "at most 900"),
        ({"in_reply_to": "<1@example.com>\r\nBcc: eve@example.com"}, "must be a mail's Message-ID"),
        ({"attachments": ["invoice.pdf"]}, '"attachments.0"'),
        ({"bcc": ["eve@example.com"]}, "is not a field here"),
    ):
        assert cause in request(operator, expect=400, **arguments)["message"]
    assert not operator.get("/approvals")["results"]


def test_only_a_file_that_the_sender_may_read_is_attached_and_under_its_true_name(
    operator, user, outsider, approver, admin, server, monkeypatch
):
    for owner in (user, outsider):
        error = request(operator, attachments=[upload(owner, "salaries.csv")], expect=400)
        assert error["message"] == "attachment 1 is not a stored file that the sender may read"
    own = [{"id": upload(operator, "salaries.csv"), "name": "logo.png", "size": 1}]
    approval = request(operator, attachments=own)
    assert (approval["details"]["Attachments"], "logo" in str(approval)) == ("salaries.csv (4\xa0bytes)", False)
    approver.post(f"/approvals/{approval['id']}/approve")
    call(admin, "send_email", "mail", approval_id=approval["id"], attachments=own, expect=400, **HELLO)
    monkeypatch.setattr(draft, "MAX_ATTACHED_BYTES", 7)
    assert "have 8 bytes" in request(operator, attachments=own * 2, expect=413)["message"]
    assert not server.mails()


def test_a_refused_recipient_is_reported_and_a_mail_that_reaches_nobody_in_to_is_not_sent(send, server):
    nobody = f"nobody@{mailpit.REFUSED_DOMAIN}"
    error = send(to=[nobody], cc=["archive@shop.example"], expect=502)
    assert f'refused everyone in "to": {nobody} (550' in error["message"]
    assert not server.mails()
    result = send(to=[nobody, "ann@example.com"])
    [refused] = result["refused"]
    assert (result["accepted"], refused["address"], refused["reason"][:3]) == (["ann@example.com"], nobody, "550")
    assert len(server.mails()) == 1


def test_only_a_reply_that_is_lost_after_the_mail_was_written_leaves_the_outcome_unknown(send, scripted, settings):
    settings.QADRA_TOOL_SECONDS = 2
    for replies, arguments, cause, written in (
        ({"RCPT": ["hang up"]}, {}, "was not sent: the connection", 0),
        ({"RCPT": ["stall"]}, {}, "was not sent: the mail server was not ready", 0),
        ({"RCPT": ["250 OK", "451 later"]}, {"cc": "bo@example.com"}, "bo@example.com for now: 451 later", 0),
        ({}, {"to": "用户@example.com"}, "lacks SMTPUTF8", 0),
        ({}, {"text": "x" * 10_000}, "takes 10,000", 0),
        ({"DATA": ["554 spam"]}, {}, "refused it: 554 spam", 1),
        ({"DATA": ["hang up"]}, {}, "did not say whether it took it", 1),
        ({"DATA": ["stall"]}, {}, "did not say whether it took it", 1),
    ):
        scripted.replies, scripted.mails = replies, []
        error = send(expect=502, **arguments)
        code = "outcome_unknown" if "whether" in cause else "tool_failed"
        assert (error["code"], cause in error["message"], len(scripted.mails)) == (code, True, written), error


def test_another_attempt_of_a_step_has_the_same_message_id_and_another_execution_has_not(operator, approver, scripted):
    scripted.replies = {"DATA": ["451 later"]}
    retry = {"attempts": 2, "backoff_seconds": 0, "only_transient": True}
    flow = operator.save(line(node("Tool", tool="send_email", target="mail", arguments=HELLO, retry=retry)))
    for attempts in (2, 1):
        execution = operator.run(flow)
        for _ in range(attempts):
            [approval] = services.eventually(lambda: approver.get("/approvals?status=pending")["results"])
            approver.post(f"/approvals/{approval['id']}/approve")
        operator.until(execution, lambda now: now["status"] == "completed")
    first, second, other = (mail.partition(b"Message-ID: ")[2].split()[0] for mail in scripted.mails)
    assert first == second != other


def test_tls_is_required_and_the_certificate_must_be_trusted_and_for_the_host(send, server, scripted):
    with ExitStack() as stack:
        stack.callback((implicit := mailpit.Mailpit("smtp+ssl", "DNS:localhost").start()).remove)
        for url, cause in (
            (server.url(with_ca=False), "is not trusted: self-signed"),
            (implicit.url(), "is not trusted: IP address mismatch"),
            (server.url(host="localhost"), "is not trusted: Hostname mismatch"),
            (server.url().replace("+tls", "+ssl"), "for STARTTLS, use smtp+tls://"),
            (f"smtp+tls://{scripted.address}", "does not offer STARTTLS"),
            (server.url(password="wrong-password"), "refused the login: 535"),
            (f"smtp://127.0.0.1:{services.free_port()}", "cannot connect"),
        ):
            add(url)
            message = send(expect=502)["message"]
            assert (message.startswith("the mail was not sent"), cause in message) == (True, True), message
        assert server.mails() == implicit.mails() == scripted.mails == []
        add(implicit.url(host="localhost"))
        send()
        assert len(implicit.mails()) == 1


def test_testing_a_connection_logs_in_sends_nothing_and_shows_no_password(server, scripted):
    system = Actor.system(tenant())
    add(server.url())
    assert "takes mail from help@shop.example, over TLS, after a login" in editing.test(system, "mail").reply
    assert not server.mails()
    add(f"smtp://desk:a-long-password@{scripted.address}")
    with pytest.raises(QadraError, match="refused the login: 535") as refusal:
        editing.test(system, "mail")
    assert base64.b64encode(b"a-long-password").decode() not in refusal.value.message


def test_a_connection_that_would_be_unsafe_or_could_not_work_is_refused_with_the_cause(transactional_db):
    for url, sender, cause in (
        ("smtp://desk:password@mail.example", SENDER, "allow it with --insecure-login"),
        ("smtp+tls://mail.example", None, '"from" is required'),
        ("smtp+tls://mail.example", "Support", '"from" must be one address'),
        ("smtp+tls://mail.example?verify=no", SENDER, "the only parameter"),
        ("smtp+tls://desk@mail.example", SENDER, "needs both parts"),
        ("smtp+starttls://mail.example", SENDER, "starts with smtp"),
    ):
        with pytest.raises(QadraError, match=cause):
            add(url, sender=sender)
    assert add("smtp://desk:password@mail.example", insecure_login=True).address == "smtp://mail.example"


def test_an_admins_connection_names_no_file_and_is_checked_for_a_private_address_at_each_call(
    admin, send, scripted, settings
):
    editing.remove(Actor.system(tenant()), "mail")
    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    with pytest.raises(QadraError, match="names a file"):
        add(f"smtp+tls://{scripted.address}?ca=certificate.pem", by=actor(admin))
    add(f"smtp://{scripted.address}", by=actor(admin))
    send()
    settings.QADRA_HTTP_ALLOW = []
    assert "was not sent: 127.0.0.1 is a private" in send(expect=502)["message"]
    assert len(scripted.mails) == 1
