"""Reading one folder of an IMAP server, which is never changed. Everything here blocks."""

import hashlib
import imaplib
import re
import socket
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.parser import BytesHeaderParser
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from django.conf import settings
from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from flows.triggers.mailbox.kind import PORTS
from qadra.connections.client import ConnectionClient
from qadra.core import jsonvalues
from qadra.core.errors import QadraError, did_you_mean

SILENCE_SECONDS = 20
SESSION_SECONDS = 300
"""A server that sends a byte now and then is never silent for long, so the whole session has a limit too."""
SEARCH_WINDOW = 50_000
"""A search's result is one line, and imaplib refuses one of more than 1 MB."""
MAX_MESSAGES = 10_000_000

_IDENTIFYING = ("Message-ID", "Date", "From", "Subject")
_SUMMARY = ["INTERNALDATE", "RFC822.SIZE", f"BODY.PEEK[HEADER.FIELDS ({' '.join(_IDENTIFYING)})]<0.8192>"]


class MailboxError(QadraError):
    """The server could not be read. The message says what was tried and, after a colon, why that failed."""

    code = "mailbox_error"


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What is known of a message before it is downloaded."""

    uid: int
    arrived_at: datetime
    size: int
    headers: bytes

    @classmethod
    def of(cls, uid: int, fetched: dict[bytes, Any]) -> Self:
        headers = next((value for key, value in fetched.items() if key.startswith(b"BODY[")), None)
        arrived_at = fetched.get(b"INTERNALDATE") or datetime.now(UTC)
        return cls(uid=uid, arrived_at=arrived_at, size=fetched.get(b"RFC822.SIZE", 0), headers=headers or b"")

    @property
    def fingerprint(self) -> str:
        """A digest by which the message is known again under another UID, perhaps on another server."""
        parsed = BytesHeaderParser().parsebytes(self.headers)
        values = ["".join(str(parsed.get(name, "")).split()) for name in _IDENTIFYING]
        # Servers count a size in different ways, so it stands in only for a missing Message-ID.
        return hashlib.sha256(ascii([values[0] or self.size, *values[1:]]).encode()).hexdigest()


class _Transport(imaplib.IMAP4):
    """imaplib on a socket that is already connected, with a limit on what the server may send for one command."""

    def __init__(self, connected: socket.socket, host: str) -> None:
        self._connected = connected
        self.allow_reply()
        super().__init__(host)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        return self._connected

    def allow_reply(self) -> None:
        self._allowance = settings.QADRA_MAX_FILE_BYTES + 8 * 1024 * 1024

    def send(self, data: Any) -> None:
        self.allow_reply()
        super().send(data)

    def read(self, size: int) -> bytes:
        self._spend(size)
        return super().read(size)

    def readline(self) -> bytes:
        self._spend(len(line := super().readline()))
        return line

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise self.abort("the server sent far more than was asked for")


class _Client(IMAPClient):
    """IMAPClient would look the host up again, and so could reach an address that was never checked."""

    def __init__(self, transport: _Transport) -> None:
        self._transport = transport
        super().__init__(transport.host, ssl=False)
        self.normalise_times = False
        transport.debug = 0  # or a log at the level DEBUG would hold the mail, and the password

    def _create_IMAP4(self) -> _Transport:
        return self._transport


class Folder:
    """A folder that is open for reading."""

    def __init__(self, client: ConnectionClient, server: _Client, name: str) -> None:
        self._client, self._server = client, server
        with _trying(client, f'open the folder "{name}"'):
            status = self._select(name)
            url = urlsplit(client.credentials.url)
            self.count: int = status[b"EXISTS"]
            numbering = f"{url.username}@{url.hostname}/{status[b'UIDVALIDITY']}"
            self.numbering = hashlib.sha256(numbering.encode()).hexdigest()
            """Stands for the account and the UIDVALIDITY. A UID means the same message only while this is the same."""
            self.highest_uid: int = max(server.search(["UID", "*"]), default=0) if self.count else 0

    def uids(self, *, after: int) -> list[int]:
        """Return the first UIDs above `after`, in order."""
        # Each window starts at the first message, since a deletion meanwhile moves the later ones forward.
        windows = [[f"1:{end}"] for end in range(SEARCH_WINDOW, min(self.count, MAX_MESSAGES), SEARCH_WINDOW)]
        with _trying(self._client, "list the messages"):
            for window in [*windows, []] if after < self.highest_uid else []:
                found = self._server.search([*window, "UID", f"{after + 1}:{self.highest_uid}"])
                if uids := sorted(uid for uid in found if uid > after):
                    return uids
        return []

    def summaries(self, uids: Sequence[int]) -> list[Summary]:
        with _trying(self._client, "download a message"):
            found = self._server.fetch(uids, _SUMMARY)
            return [Summary.of(uid, found.get(uid, {})) for uid in uids]

    def download(self, uid: int) -> bytes:
        with _trying(self._client, "download a message"):
            content = self._server.fetch([uid], ["BODY.PEEK[]"]).get(uid, {}).get(b"BODY[]")
            if not isinstance(content, bytes):
                raise imaplib.IMAP4.error("the server gave nothing for it")
            return content

    def _select(self, name: str) -> dict[bytes, Any]:
        try:
            return self._server.select_folder(name, readonly=True)
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error:
            names = [str(each) for _, _, each in self._server.list_folders()]
            if name in names:
                raise
            raise imaplib.IMAP4.error(f"there is no such folder{did_you_mean(name, names)}") from None


@contextmanager
def open_folder(client: ConnectionClient, name: str) -> Iterator[Folder]:
    """Sign in to a connection's server, at an address that has just been checked, and open a folder."""
    url = urlsplit(client.credentials.url)
    host, port = url.hostname or "", url.port or PORTS[url.scheme]
    addresses, tls = client.checked_addresses(port), client.tls_context()
    with _trying(client, f"connect to {host}"):
        connected = _connect(addresses, port)
    with connected, _cut_off_after(SESSION_SECONDS, connected):
        with _trying(client, f"connect to {host}"):
            starts_encrypted = url.scheme in ("imaps", "imap+ssl")
            stream = tls.wrap_socket(connected, server_hostname=host) if starts_encrypted else connected
            server = _Client(_Transport(stream, host))
        try:
            if url.scheme == "imap+tls":
                with _trying(client, f"start TLS with {host}"):
                    server.starttls(tls)
            with _trying(client, "sign in"):
                _sign_in(server, unquote(url.username or ""), unquote(url.password or ""))
            yield Folder(client, server, name)
            with suppress(imaplib.IMAP4.error, OSError):
                server.logout()
        finally:
            with suppress(OSError):
                server.shutdown()


def _connect(addresses: Sequence[str], port: int) -> socket.socket:
    for address in addresses[:-1][:3]:
        with suppress(OSError):
            return socket.create_connection((address, port), SILENCE_SECONDS)
    return socket.create_connection((addresses[-1], port), SILENCE_SECONDS)


@contextmanager
def _cut_off_after(seconds: float, connected: socket.socket) -> Iterator[None]:
    def cut_off() -> None:
        with suppress(OSError):
            copy.shutdown(socket.SHUT_RDWR)

    with connected.dup() as copy:  # TLS takes the original over
        timer = threading.Timer(seconds, cut_off)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _sign_in(server: _Client, user: str, password: str) -> None:
    """Use LOGIN, which every server has, unless imaplib cannot write it: it sends only ASCII, and the user unquoted."""
    if re.fullmatch(r"[\w.@+=/-]+", user, re.ASCII) and password.isascii() and password.isprintable():
        server.login(user, password)
    else:
        server.plain_login(user, password)


@contextmanager
def _trying(client: ConnectionClient, action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a server's reply can raise anything inside the parser
        cause = jsonvalues.clean_text(client.scrub(_cause(error)))[:500]
        raise MailboxError(f"cannot {action}: {cause}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); name a private authority's file with ?ca="
    if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
        return "it does not speak TLS on this port; for STARTTLS, use imap+tls://"
    if isinstance(error, TimeoutError):
        return f"it was silent for {SILENCE_SECONDS} s"
    if isinstance(error, LoginError):
        return re.sub(r"^b(['\"])(.*)\1$", r"\2", str(error))  # imaplib gives the repr of the server's bytes
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
