"""The tool `send_email`."""

from typing import Any

from agents.sources.mail.draft import Draft, EmailArguments
from agents.sources.mail.kind import SMTP
from agents.tools import registry
from agents.tools.contract import Call, ConnectionTargets, Tool
from qadra.connections import kinds
from qadra.connections.client import ConnectionClient
from qadra.core import db
from qadra.core.errors import first_few


async def _send(call: Call) -> dict[str, Any]:
    from agents.sources.mail import smtp  # aiosmtplib is slow to import

    assert call.target.connection
    return await smtp.send(ConnectionClient(call.target.connection), await db.off_loop(Draft.of)(call))


def _effect(call: Call) -> str:
    """Say who would get a mail from whom. Notices repeat this, so it leaves out the subject and the files' names."""
    draft, connection = Draft.of(call), call.target.connection
    assert connection
    through = f'through "{connection}" ({connection.address})'
    return f"Send an email from {draft.sender} to {first_few(draft.recipients, 5)}, {through}."


SEND_EMAIL = Tool(
    name="send_email",
    description="Sends an email in plain text, perhaps with attachments or as a reply. Its target is a mail server.",
    run=_send,
    arguments=EmailArguments,
    targets=ConnectionTargets(kind=SMTP.name),
    may_be_trusted=True,
    surely_writes=True,
    effect=_effect,
    preview=lambda call: Draft.of(call).preview(),
    redacted=False,  # an address can look like a secret, and the session scrubs what the server says
)


def register() -> None:
    kinds.register(SMTP)
    registry.register(SEND_EMAIL)
