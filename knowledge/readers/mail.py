"""Reading a saved mail, as the mailbox trigger reads one."""

import base64
from datetime import UTC, datetime

from flows.files.text import UnreadableFile
from flows.triggers.mailbox import messages
from knowledge.readers import html, markdown
from knowledge.readers.extracted import Parsed
from qadra.core import charsets

MAX_LOGO_BYTES = 20_000
"""A picture up to this size is taken for part of a signature, and is not worth OCR."""
_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def parse(content: bytes, encoding: str) -> Parsed:
    mail = messages.read(content.removeprefix(b"\xef\xbb\xbf").lstrip(), arrived_at=datetime.now(UTC))
    names = mail.names
    if not (lines := [f"{name}: {value}" for name in _HEADERS if (value := names["headers"].get(name.lower()))]):
        raise UnreadableFile("it is not a mail, since it has no From, To, Date or Subject")
    if mail.attachments:
        lines.append(f"Attachments: {', '.join(attachment.name for attachment in mail.attachments)}")
    # A mail program shows the HTML, which has the tables and the links.
    body = html.convert(names["html"])[1] or names["text"]
    return Parsed(
        title=names["subject"],
        pages=[(None, markdown.blocks(["\n".join(lines), body, *mail.plain_parts]))],
        warnings=names["problems"],
        attachments=[
            (each.name, base64.b64encode(each.content).decode(), _encoding(each))
            for each in mail.attachments
            if not _is_logo(each)
        ],
    )


def _encoding(attachment: messages.Attachment) -> str:
    """Return an attachment's encoding. Many a text in UTF-8 is labelled as another."""
    return attachment.charset if attachment.charset and charsets.decode(attachment.content, "utf-8") is None else ""


def _is_logo(attachment: messages.Attachment) -> bool:
    is_picture = attachment.name.lower().endswith((".png", ".gif", ".jpg", ".jpeg"))
    return is_picture and len(attachment.content) <= MAX_LOGO_BYTES
