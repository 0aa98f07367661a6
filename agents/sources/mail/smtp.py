"""The conversation with a mail server. Until the mail itself is written, a failure means that nothing was sent."""

import asyncio
import base64
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import aiosmtplib
from aiosmtplib import SMTPStatus
from django.conf import settings

from agents.sources.mail import addresses, kind, mime
from agents.sources.mail.draft import Draft
from agents.tools.contract import OutcomeUnknown, ToolError
from qadra.connections.client import ConnectionClient
from qadra.connections.secrets import MASK
from qadra.connections.transient import Unreachable
from qadra.core.errors import QadraError, first_few

CONNECT_SECONDS = 10
"""How long each of the server's addresses is tried."""
QUIT_SECONDS = 1

_FAILURES = (aiosmtplib.SMTPException, OSError)
_Reply = aiosmtplib.SMTPResponse | aiosmtplib.SMTPResponseException


async def send(client: ConnectionClient, draft: Draft) -> dict[str, Any]:
    async with Session(client).closing() as session:
        try:
            async with _in_time():
                data = await asyncio.to_thread(_as_data, draft)
                await session.open()
                await session.name_sender(draft.sender.address, size=len(data), utf8=draft.needs_utf8)
                refused = await session.name_recipients(draft)
                await session.begin_data()
            await session.write_data(data, draft.message_id)
        except OutcomeUnknown:
            raise
        except QadraError as error:
            raise ToolError(f"the mail was not sent: {error.message}") from error
    return {
        "message_id": draft.message_id,
        "accepted": [address for address in draft.recipients if address not in refused],
        "refused": [{"address": address, "reason": reason} for address, reason in refused.items()],
    }


async def test(client: ConnectionClient) -> str:
    """Go as far as naming the sender, which sends nothing."""
    sender = addresses.parse(client.options.sender).address
    async with Session(client).closing() as session, _in_time():
        await session.open()
        await session.name_sender(sender, size=0, utf8=not sender.isascii())
    how = "without encryption" if session.url.scheme == kind.PLAIN else "over TLS"
    return f"It takes mail from {sender}, {how}{', after a login' if session.url.username else ''}. Nothing was sent."


class Session:
    """One connection to a mail server, for one mail."""

    def __init__(self, client: ConnectionClient) -> None:
        self.client, self.url = client, urlsplit(client.credentials.url)
        self.port = self.url.port or kind.PORTS[self.url.scheme]
        self.server = f"{self.url.hostname}:{self.port}"
        self.login = unquote(self.url.username or ""), unquote(self.url.password or "")
        self.smtp = aiosmtplib.SMTP(hostname=self.url.hostname, start_tls=False, timeout=None)

    @asynccontextmanager
    async def closing(self) -> AsyncIterator["Session"]:
        with closing(self.smtp):
            yield self
            with suppress(*_FAILURES):
                await self.smtp.quit(timeout=QUIT_SECONDS)

    async def open(self) -> None:
        kind.require_safe_login(self.client, self.client.options)
        checked = await asyncio.to_thread(self.client.checked_addresses, self.port)
        tls = None if self.url.scheme == kind.PLAIN else await asyncio.to_thread(self.client.tls_context)
        with self._explaining("the connection"):
            # The socket leads to a checked address, and the certificate must still be for the URL's host.
            await self.smtp.connect(
                sock=await self._dial(checked), use_tls=self.url.scheme == kind.TLS, tls_context=tls
            )
            await self.smtp.ehlo()
            if self.url.scheme == kind.STARTTLS:
                if not self.smtp.supports_extension("starttls"):
                    raise ToolError(f"{self.server} does not offer STARTTLS, which smtp+tls:// requires")
                await self.smtp.starttls()
                await self.smtp.ehlo()
        if self.url.username:
            with self._explaining("the login"):
                await self.smtp.login(*self.login)

    async def name_sender(self, address: str, *, size: int, utf8: bool) -> None:
        if utf8 and not self.smtp.supports_extension("smtputf8"):
            raise ToolError(f'{self.server} lacks SMTPUTF8, so an address must be in ASCII before its "@"')
        limit = self.smtp.esmtp_extensions.get("size", "")
        if limit.isdecimal() and 0 < int(limit) < size:
            raise ToolError(f"it has {size:,} bytes once encoded, and {self.server} takes {int(limit):,}")
        options = ["SMTPUTF8"] if utf8 else []
        if size and self.smtp.supports_extension("size"):
            options.append(f"SIZE={size}")
        with self._explaining(f"the sender {address}"):
            await self.smtp.mail(address, options=options, encoding="utf-8")

    async def name_recipients(self, draft: Draft) -> dict[str, str]:
        """Return those who are refused for good, with the reasons, unless that leaves nobody in `to`.

        A refusal for now fails the whole mail, so that another attempt can reach everyone, and nobody twice.
        """
        refused = {}
        for address in draft.recipients:
            with self._explaining(f"the recipient {address}"):
                try:
                    await self.smtp.rcpt(address, encoding="utf-8")
                except aiosmtplib.SMTPRecipientRefused as error:
                    if error.code < 500:
                        raise
                    refused[address] = self._quoted(error)
        if all(each.address in refused for each in draft.to):
            reasons = first_few([f"{address} ({reason})" for address, reason in refused.items()], 3)
            raise ToolError(f'{self.server} refused everyone in "to": {reasons}')
        return refused

    async def begin_data(self) -> None:
        """Ask to write the mail. aiosmtplib's `data` does both, so its errors do not say whether the mail has left."""
        with self._explaining("it"):
            reply = await self.smtp.execute_command(b"DATA")
            if reply.code != SMTPStatus.start_input:
                raise aiosmtplib.SMTPDataError(reply.code, reply.message)

    async def write_data(self, data: bytes, message_id: str) -> None:
        assert self.smtp.protocol
        with suppress(*_FAILURES):
            self.smtp.protocol.write(data)
            reply = await self.smtp.protocol.read_response(timeout=_stage_seconds())
            if reply.code >= 400:
                raise self._refusal("it", reply)
            if reply.code == SMTPStatus.completed:
                return
        raise OutcomeUnknown(f"{self.server} was given the mail {message_id}, and did not say whether it took it")

    async def _dial(self, checked: list[str]) -> socket.socket:
        cause = ""
        for address in checked:
            try:
                return await asyncio.wait_for(_connect(address, self.port), CONNECT_SECONDS)
            except OSError as error:
                cause = str(error) or "it timed out"
        raise Unreachable(f"cannot connect to {self.server}: {cause}")

    @contextmanager
    def _explaining(self, what: str) -> Iterator[None]:
        """Turn a failure into an error that says what the server was asked to take."""
        try:
            yield
        except aiosmtplib.SMTPResponseException as error:
            raise self._refusal(what, error) from None
        except _FAILURES as error:
            cause = error if isinstance(error, ssl.SSLError) else error.__cause__
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise ToolError(f"the certificate of {self.server} is not trusted: {cause.verify_message}") from None
            if isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER":
                raise ToolError(f"{self.server} does not begin with TLS; for STARTTLS, use smtp+tls://") from None
            raise Unreachable(f"the connection to {self.server} failed: {self._scrubbed(str(error))}") from None

    def _refusal(self, what: str, reply: _Reply) -> QadraError:
        if 400 <= reply.code < 500:
            return Unreachable(f"{self.server} refused {what} for now: {self._quoted(reply)}")
        return ToolError(f"{self.server} refused {what}: {self._quoted(reply)}")

    def _quoted(self, reply: _Reply) -> str:
        return f"{reply.code} {self._scrubbed(reply.message)}"

    def _scrubbed(self, said: str) -> str:
        """Return the server's words on one line. It may echo a login, in either of the forms in which that is sent."""
        user, password = self.login
        for sent in (f"\0{user}\0{password}", password) if password else ():
            said = said.replace(base64.b64encode(sent.encode()).decode(), MASK)
        return addresses.one_line(self.client.scrub(said))[:300]


async def _connect(address: str, port: int) -> socket.socket:
    opened = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        opened.setblocking(False)
        await asyncio.get_running_loop().sock_connect(opened, (address, port))
    except BaseException:
        opened.close()
        raise
    return opened


@asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_stage_seconds()):
            yield
    except TimeoutError:
        raise Unreachable(
            f"the mail server was not ready for a mail within {_stage_seconds():g} s; "
            "check its port, and whether it needs smtp+ssl://"
        ) from None


def _stage_seconds() -> float:
    """Return the time for all that precedes the mail, and for the mail. The policy's timeout cannot tell them apart."""
    return settings.QADRA_TOOL_SECONDS * 0.45


def _as_data(draft: Draft) -> bytes:
    """Return the mail as SMTP carries it: a line of one full stop ends it, so any that starts a line is doubled."""
    return mime.write(draft).removesuffix(b"\r\n").replace(b"\n.", b"\n..") + b"\r\n.\r\n"
