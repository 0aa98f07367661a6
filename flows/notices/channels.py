"""Sending a notice as an email or as a webhook's request. A failure raises a QadraError."""

import hmac
import html
import smtplib
from dataclasses import dataclass, replace
from email.utils import parseaddr
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings

from flows.notices.models import Hook
from qadra.connections import chat_formats
from qadra.connections.chat_formats import ChatFormat, Message
from qadra.core import db, encryption, eventloop, jsonvalues
from qadra.core.errors import Invalid, QadraError

TIMEOUT = 15


class Undelivered(QadraError):
    code = "undelivered"
    status = 502


class PermanentlyUndelivered(Undelivered):
    """A delivery failed in a way that trying again would not fix."""


@dataclass(frozen=True, kw_only=True)
class Email:
    subject: str
    body: str


@dataclass(frozen=True, kw_only=True)
class Post:
    message: Message
    """What a chat service gets."""
    event: dict[str, Any]
    """What any other receiver gets, beside the message as `text`."""


def link(path: str) -> str:
    return f"{settings.QADRA_URL}{path}"  # `reverse` would load every view into a worker


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def email_test(address: str) -> None:
    body = f"Notices from {settings.QADRA_URL} reach this address.\n"
    email(address, Email(subject="A test from Qadra", body=body), uuid4())


def post_test(hook: Hook) -> None:
    post(hook, Post(message=Message(text="A test from Qadra"), event={"event": "test"}), uuid4())


def takes_json(hook: Hook) -> bool:
    """Return whether a webhook gets the keys of Qadra's own JSON, which a program may be reading."""
    try:
        return _takes_json(hook, _chat_format(hook, encryption.decrypt(hook.url, of=f'the webhook "{hook}"')))
    except encryption.UnreadableSecret:  # which each of its deliveries will report
        return True


def _chat_format(hook: Hook, url: str) -> ChatFormat | None:
    return chat_formats.FORMATS.get(hook.format) if hook.format else chat_formats.for_url(url)


def _takes_json(hook: Hook, chat: ChatFormat | None) -> bool:
    # Teams' hosts also serve people's own Power Automate flows and Logic Apps.
    return chat is None or (chat.name == "teams" and not hook.format)


def email(address: str, content: Email, id: UUID) -> None:
    from django.core.mail import EmailMessage

    if not settings.EMAIL_HOST:
        raise Invalid("no mail server is set; set QADRA_EMAIL_URL")
    if not address:
        raise PermanentlyUndelivered("they have no email address")
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {"Message-ID": f"<{id}@{domain}>", "Auto-Submitted": "auto-generated"}
    db.release()
    try:
        EmailMessage(content.subject, content.body, to=[address], headers=headers).send()
    except smtplib.SMTPRecipientsRefused as error:
        [(code, why)] = error.recipients.values()
        failure = PermanentlyUndelivered if code >= 500 else Undelivered
        raise failure(f"the mail server refused {address}: {code} {why.decode(errors='replace')}") from None
    except OSError as error:
        raise Undelivered(f"the mail server {settings.EMAIL_HOST} did not take it: {error}") from None
    except ValueError as error:
        raise PermanentlyUndelivered(f"cannot write the email: {error}") from None


def post(hook: Hook, content: Post, id: UUID) -> None:
    from qadra.connections import http

    url, secret = (encryption.decrypt(stored, of=f'the webhook "{hook}"') for stored in (hook.url, hook.secret))
    chat, message, query = _chat_format(hook, url), content.message, []
    # Slack shows the key `text`, and would read <…> in it as a link or a mention.
    text = "\n".join(filter(None, [html.escape(replace(message, link="").plain(), quote=False), message.link]))
    payload = {"id": str(id), **content.event, "text": text} if _takes_json(hook, chat) else {}
    if chat:
        payload, query = payload | chat.write(chat.shortened(message)), list(chat.query)
    body = jsonvalues.dumps(payload).encode()
    headers = {
        "Content-Type": "application/json",
        "Idempotency-Key": str(id),
        "X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}",
    }
    # Past a redirect the notice would arrive without its body or its signature, and look delivered.
    request = http.Request(url=url, method="POST", headers=headers, query=query, body=body, follows_redirects=False)
    db.release()
    call = eventloop.submit(http.send(request, max_bytes=1024 * 1024))
    try:
        reply = call.result(TIMEOUT)
    except TimeoutError:
        call.cancel()
        raise Undelivered(f"{hook.host} did not answer within {TIMEOUT} s") from None
    except QadraError as error:
        # The client suggests a connection, which a notice's webhook has no use for.
        raise Undelivered(error.message.replace("add a connection for it, or ", "")) from None
    if 300 <= (status := reply.status) < 400:
        cause = f"{hook.host} answered {status}, a redirect; give the webhook the URL that it leads to"
        raise PermanentlyUndelivered(cause)
    if not 200 <= status < 300:
        failure = Undelivered if status >= 500 or status in (408, 429) else PermanentlyUndelivered
        raise failure(f"{hook.host} answered {status}", retry_at=reply.retry_at())
