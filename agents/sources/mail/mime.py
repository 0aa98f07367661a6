"""Writing a draft as the bytes of a mail."""

from email import policy, utils
from email.header import Header
from email.message import EmailMessage

from django.utils import timezone

from agents.sources.mail.addresses import Mailbox
from agents.sources.mail.draft import Draft
from qadra.core import storage

_POLICY = policy.SMTP.clone(cte_type="7bit")
_FOLD = "\r\n "


def write(draft: Draft) -> bytes:
    """Return the mail, with its attachments read from the storage. This blocks.

    The headers are not given to `EmailMessage`, which would decode any `=?…?=` in a name or a subject, line breaks too.
    """
    headers = {
        "From": _mailboxes([draft.sender]),
        "To": _mailboxes(draft.to),
        "Cc": _mailboxes(draft.cc),
        "Subject": _text(draft.subject),
        "Date": utils.format_datetime(timezone.now()),
        "Message-ID": draft.message_id,
        "In-Reply-To": draft.in_reply_to,
        "References": _FOLD.join(draft.references),
        # RFC 3834's header and Exchange's own: no program should answer this mail, or two could do so for ever.
        "Auto-Submitted": "auto-replied" if draft.in_reply_to else "auto-generated",
        "X-Auto-Response-Suppress": "OOF, AutoReply",
    }
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value).encode() + _body(draft)


def _body(draft: Draft) -> bytes:
    body = EmailMessage(_POLICY)
    body.set_content(draft.text)
    for number, attachment in enumerate(draft.attachments, 1):
        maintype, _, subtype = attachment.file.content_type.partition("/")
        if maintype in ("message", "multipart"):  # these may not be in base64, which alone keeps every byte
            maintype, subtype = "application", "octet-stream"
        content = storage.load(attachment.file.path, f"attachment {number}")
        body.add_attachment(content, maintype=maintype, subtype=subtype, filename=attachment.name)
    return body.as_bytes()


def _mailboxes(mailboxes: list[Mailbox]) -> str:
    return f",{_FOLD}".join(f"{_name(each.name)} <{each.address}>" if each.name else each.address for each in mailboxes)


def _name(name: str) -> str:
    return f'"{utils.quote(name)}"' if name.isascii() else _text(name)


def _text(text: str) -> str:
    """Return text as a header holds it: folded, and encoded if it is not ASCII or would be taken for encoded."""
    charset = "us-ascii" if text.isascii() and "=?" not in text else "utf-8"
    return Header(text, charset, header_name="Subject").encode(maxlinelen=76, linesep="\r\n")
