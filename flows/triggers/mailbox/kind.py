"""The kind of connection `imap`: a mail account that mailbox triggers read."""

import asyncio
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

from qadra.connections import kinds
from qadra.core.errors import Invalid

if TYPE_CHECKING:
    from qadra.connections.client import ConnectionClient

INBOX = "INBOX"
PORTS = {"imaps": 993, "imap+ssl": 993, "imap+tls": 143, "imap": 143}

_EXAMPLE = "imaps://support%40example.com:PASSWORD@imap.example.com"


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in PORTS or not parts.hostname:
        raise Invalid("the URL must start with imaps://, imap+tls:// or imap://, and name a host")
    if not (parts.username and parts.password):
        raise Invalid(f"the URL needs a user and a password, percent-encoded, as in {_EXAMPLE}")
    if parts.path.strip("/") or parts.fragment:
        raise Invalid("the URL must have no path; each mailbox trigger names its own folder")
    if any(name != "ca" for name, _ in parse_qsl(parts.query, keep_blank_values=True)):
        raise Invalid('the URL\'s only parameter is "ca", a file of certificates to trust')
    if parts.query and parts.scheme == "imap":
        raise Invalid('imap:// is not encrypted, so it has no use for "ca"; use imaps:// or imap+tls://')
    return url


async def test(client: "ConnectionClient") -> str:
    def count() -> int:
        from flows.triggers.mailbox import imap

        with imap.open_folder(client, INBOX) as folder:
            return folder.count

    found = await asyncio.to_thread(count)
    return f"It signed in. {INBOX} holds {found:,} {'message' if found == 1 else 'messages'}."


IMAP = kinds.ConnectionKind(
    name="imap",
    label="Mailbox (IMAP)",
    example_url=_EXAMPLE,
    schemes=tuple(PORTS),
    check_url=check_url,
    file_parameters=("ca",),
    test=test,
    http_refusal="is a mailbox, which only a mailbox trigger reads",
)
