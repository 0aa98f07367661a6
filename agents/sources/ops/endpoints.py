"""The API of a Docker engine or a Kubernetes cluster. There is no default: each is reached only by its connection.

No caller chooses a host or a path here, and no redirect is followed.
"""

import asyncio
import json
import ssl
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from yarl import URL

from agents.sources.ops import kinds
from agents.tools.contract import OutcomeUnknown, ToolError
from qadra import connections
from qadra.connections import http
from qadra.connections.client import ConnectionClient
from qadra.core.jsonvalues import TooLarge
from qadra.core.models import Connection

MAX_BYTES = 16_000_000


@dataclass(frozen=True)
class Endpoint:
    name: str
    base: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    service: ConnectionClient
    pool: http.Client
    scrubber: connections.Scrubber

    async def json(self, path: str, **query: str | int) -> Any:
        try:
            return json.loads(await self.send("GET", path, params=query))
        except ValueError:
            raise ToolError(f'"{self.name}" did not answer with JSON') from None

    async def version(self, field: str) -> str:
        """Return this field of the reply to `/version`."""
        answer = await self.json("/version")
        if not (isinstance(answer, dict) and isinstance(answer.get(field), str)):
            raise ToolError(f'"{self.name}" gave no version, so it is not the API that its kind expects')
        return str(answer[field])

    async def send(
        self,
        method: str,
        path: str,
        *,
        params: Any = None,
        headers: Any = None,
        body: bytes | None = None,
        unpack: Callable[[bytes], bytes] = bytes,
    ) -> bytes:
        """Send a request, and return the reply's body without the connection's secrets. `unpack` strips any framing."""
        url = URL(self.base + path).with_query(params)
        try:
            with self.service.explaining_refusals():
                reply = await self.pool.exchange(method, url, self.headers | (headers or {}), body, MAX_BYTES)
        except TooLarge:
            raise ToolError(f'the reply from "{self.name}" is larger than {MAX_BYTES:,} bytes') from None
        except http.PrivateAddress as error:
            raise ToolError(error.message) from None
        except http.ConnectFailed as error:
            raise ToolError(f'cannot connect to "{self.name}": {error.cause}') from None
        except http.NoReply as error:
            kind = ToolError if method == "GET" else OutcomeUnknown
            raise kind(f'"{self.name}" gave no answer: {error.cause}') from None
        if reply.status >= 300:
            # A gateway that timed out cannot say what the server behind it went on to do.
            kind = OutcomeUnknown if method != "GET" and reply.status in (502, 504) else ToolError
            raise kind(f'"{self.name}" answered {reply.status}: {_message(reply.scrubbed(self.scrubber).body)}')
        return await asyncio.to_thread(lambda: replace(reply, body=unpack(reply.body)).scrubbed(self.scrubber).body)


@asynccontextmanager
async def connect(connection: Connection | None) -> AsyncIterator[Endpoint]:
    assert connection
    service = ConnectionClient(connection)
    credentials = service.credentials
    url, headers = urlsplit(credentials.url), dict(credentials.headers)
    files = dict(parse_qsl(url.query))
    if not files.keys().isdisjoint(kinds.FILES):
        service.require_trusted("a file")
    try:
        if "token_file" in files:  # read at each call, as Kubernetes rotates it
            headers["Authorization"] = f"Bearer {await asyncio.to_thread(_token, files['token_file'])}"
        tls = await asyncio.to_thread(_tls, files) if url.scheme == "https" else True
    except OSError as error:
        raise ToolError(f'the connection "{connection}" names a file that cannot be used: {error}') from None
    socket = url.path if url.scheme == "unix" else ""
    if socket and sys.platform == "win32":
        raise ToolError(f'the connection "{connection}" names a Unix socket, which Windows lacks; use an https:// URL')
    base = "http://localhost" if socket else f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"
    scrubber = connections.Scrubber(replace(credentials, headers=headers))
    async with aclosing(service.open_pool(unix_socket=socket, tls=tls)) as pool:
        yield Endpoint(connection.name, base, headers, service, pool, scrubber)


async def optional(part: Awaitable[Any]) -> Any:
    """Await one part of a result. If it fails, return its error in its place, so that the rest is not lost."""
    try:
        return await part
    except ToolError as error:
        return {"error": error.message}


def _token(path: str) -> str:
    return Path(path).read_text(encoding="utf-8").strip()


def _tls(files: dict[str, str]) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=files.get("ca"))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' own authorities lack the extensions that it wants
    if "cert" in files:
        context.load_cert_chain(files["cert"], files.get("key"))
    return context


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])[:500]
    except (ValueError, KeyError, TypeError):
        return body[:200].decode(errors="replace").strip()
