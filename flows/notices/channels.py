"""Sending a notice as an email or as a webhook's request. A failure raises a QadraError."""

import hmac
import html
import smtplib
from email.utils import parseaddr
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.contrib.auth.models import User
from django.template.loader import render_to_string

from flows.notices.models import Hook, Notice
from flows.services import visibility
from qadra.connections import chat_formats
from qadra.connections.chat_formats import Message
from qadra.core import db, encryption, eventloop, jsonvalues
from qadra.core.errors import Invalid, QadraError

TIMEOUT = 15


class Undelivered(QadraError):
    code = "undelivered"
    status = 502


class PermanentlyUndelivered(Undelivered):
    """A delivery failed in a way that trying again would not fix."""


def email_notice(user: User, notice: Notice, delivery_id: UUID) -> None:
    body = render_to_string("notices/email.txt", {"notice": notice, "headline": _headline(notice), "url": _url(notice)})
    _email(user.email, _headline(notice), body, delivery_id)


def email_test(address: str) -> None:
    _email(address, "A test from Qadra", f"Notices from {settings.QADRA_URL} reach this address.\n", uuid4())


def post_notice(hook: Hook, notice: Notice, delivery_id: UUID) -> None:
    prompt = notice.text if hook.with_text and hook.role == notice.role and _is_for_whole_role(notice) else None
    text = "\n".join(filter(None, [_headline(notice), prompt]))
    payload = {
        "event": "waiting",
        "wait_id": str(notice.id),
        "kind": notice.kind,
        "title": notice.title,
        "prompt": prompt,
        "role": notice.role or None,
        "people": notice.people,
        "expires_at": notice.expires_at and notice.expires_at.isoformat(),
        "url": _url(notice),
        # Slack shows this key, and would read <…> in it as a link or a mention.
        "text": f"{html.escape(text, quote=False)}\n{_url(notice)}",
    }
    _post(hook, payload, Message(title=_headline(notice), text=prompt or "", link=_url(notice)), delivery_id)


def post_test(hook: Hook) -> None:
    text = "A test from Qadra"
    _post(hook, {"event": "test", "text": text}, Message(text=text), uuid4())


def _is_for_whole_role(notice: Notice) -> bool:
    """Return whether all holders of a notice's role may read it, as a webhook's readers are taken to be."""
    if not notice.role:
        return False
    is_withheld = visibility.withheld(
        visibility.stranger(notice.tenant, notice.role), [visibility.Contents(subject_id=notice.id)]
    )
    db.release()
    return not is_withheld


def _headline(notice: Notice) -> str:
    opening = {"approval": "An approval waits: ", "budget": ""}.get(notice.kind, "A question waits: ")
    return f"{opening}{' '.join(notice.title.split())}"[:200]


def _url(notice: Notice) -> str:
    return f"{settings.QADRA_URL}/inbox/{notice.id}/"  # `reverse` would load every view into a worker


def _email(address: str, subject: str, body: str, id: UUID) -> None:
    from django.core.mail import EmailMessage

    if not settings.EMAIL_HOST:
        raise Invalid("no mail server is set; set QADRA_EMAIL_URL")
    if not address:
        raise PermanentlyUndelivered("they have no email address")
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {"Message-ID": f"<{id}@{domain}>", "Auto-Submitted": "auto-generated"}
    try:
        EmailMessage(subject, body, to=[address], headers=headers).send()
    except smtplib.SMTPRecipientsRefused as error:
        [(code, why)] = error.recipients.values()
        failure = PermanentlyUndelivered if code >= 500 else Undelivered
        raise failure(f"the mail server refused {address}: {code} {why.decode(errors='replace')}") from None
    except OSError as error:
        raise Undelivered(f"the mail server {settings.EMAIL_HOST} did not take it: {error}") from None
    except ValueError as error:
        raise PermanentlyUndelivered(f"cannot write the email: {error}") from None


def _post(hook: Hook, event: dict[str, Any], message: Message, id: UUID) -> None:
    """Post a notice: to a chat service as `message`, and to any other receiver as `event`."""
    from qadra.connections import http

    url, secret = (encryption.decrypt(stored, of=f'the webhook "{hook}"') for stored in (hook.url, hook.secret))
    payload, query = {"id": str(id), **event}, []
    if chat := chat_formats.FORMATS.get(hook.format) if hook.format else chat_formats.for_url(url):
        # Teams' hosts also serve people's own Power Automate flows and Logic Apps, which may read the event's keys.
        kept = payload if chat.name == "teams" and not hook.format else {}
        payload, query = kept | chat.write(chat.shortened(message)), list(chat.query)
    body = jsonvalues.dumps(payload).encode()
    headers = {
        "Content-Type": "application/json",
        "Idempotency-Key": str(id),
        "X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}",
    }
    # Past a redirect the notice would arrive without its body or its signature, and look delivered.
    request = http.Request(url=url, method="POST", headers=headers, query=query, body=body, follows_redirects=False)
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
