"""The manual's support desk, with mail going in through Dovecot and out through Mailpit, both over TLS."""

import shlex
import sqlite3
from contextlib import closing

import pytest
from django.core.management import call_command
from django.utils import timezone

from flows.triggers.models import Mailbox, Trigger
from tests.services import eventually
from tests.test_docs import blocks
from tests.tools import mailpit
from tests.triggers.dovecot import dovecot, mail


def follow(commands, **urls):
    for command in filter(None, commands.splitlines()):
        words = [urls.get(word.partition("://")[0].replace("+", "_"), word) for word in shlex.split(command)]
        call_command(*words[1:])


@pytest.fixture
def desk(operator, model, tmp_path, monkeypatch):
    """Sets the desk up as the manual says, and gives its mail account, its mail server and its database."""
    monkeypatch.chdir(tmp_path)
    model.default = lambda asked: "Dear Carla, we are looking into it."
    account, outgoing = dovecot().account(), mailpit.shared().empty()
    with closing(sqlite3.connect("desk.db")) as database:
        database.executescript(blocks("support-desk.md", "sql")[0])
        follow(blocks("support-desk.md", "sh")[0], imaps=account.url(), smtp_tls=outgoing.url())
        yield account, outgoing, database


def arrives(operator, account, message):
    account.deliver(message)
    Trigger.objects.update(poll_seconds=1)
    Mailbox.objects.update(due=timezone.now())
    [firing] = eventually(lambda: operator.get(f"/triggers/{Trigger.objects.get().id}/firings")["results"])
    return operator.rested({"id": firing["execution_id"]})


def test_a_mail_is_answered_in_its_thread_after_an_edit_and_an_approval(desk, operator, approver):
    account, outgoing, database = desk
    asking = mail("Größe?", "Where is it?", Message_ID="<7@example.org>", Reply_To="forger@example.net")
    execution = arrives(operator, account, asking)
    [question] = execution["waiting"]
    assert question["prompt"].startswith("carla@example.org (Carla Client, gold) wrote:")
    assert question["fields"][0]["default"] == "Dear Carla, we are looking into it."

    [waiting] = operator.answer(execution, {"reply": "Dear Carla, it's on its way."})["waiting"]
    approval = approver.get(f"/approvals/{waiting['wait_id']}")
    assert (approval["details"]["To"], approval["details"]["Subject"]) == ("carla@example.org", "Re: Größe?")
    assert outgoing.mails() == []

    approver.post(f"/approvals/{approval['id']}/approve")
    output = operator.rested(execution)["output"]
    [sent] = outgoing.mails()
    assert (sent["To"], sent["Subject"], sent["In-Reply-To"]) == ("carla@example.org", "Re: Größe?", "<7@example.org>")
    assert sent.get_content().strip() == "Dear Carla, it's on its way."
    assert output == {"answered": True, "message_id": sent["Message-ID"]}
    rows = database.execute("SELECT email, subject, reply, message_id FROM replies").fetchall()
    assert rows == [("carla@example.org", "Größe?", "Dear Carla, it's on its way.", sent["Message-ID"])]


def test_under_the_second_rule_a_strangers_bare_mail_is_answered_after_the_edit_alone(desk, operator):
    account, outgoing, _ = desk
    follow(blocks("support-desk.md", "sh")[1])
    execution = arrives(operator, account, b"From: new@example.org\r\n\r\n")
    assert "(not a customer)" in execution["waiting"][0]["prompt"]
    assert operator.answer(execution)["output"]["answered"]
    assert [sent["To"] for sent in outgoing.mails()] == ["new@example.org"]
