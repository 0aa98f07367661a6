"""The kind of connection `chat`: one incoming webhook, and so one channel."""

from pydantic import Field

from qadra.connections import chat_formats
from qadra.connections.chat_formats import ChatFormat, FormatName
from qadra.connections.client import ConnectionClient
from qadra.connections.kinds import ConnectionKind, ConnectionOptions
from qadra.connections.secrets import PATH
from qadra.core.errors import Invalid, QadraError

MAX_REPLY_BYTES = 1_000_000
JSON = {"Content-Type": "application/json; charset=utf-8"}

_PROBES = {
    "slack": ("POST", ("no_text", "invalid_payload", "missing_text")),
    "teams": ("GET", ("TriggerRequestMethodNotValid",)),
    "google_chat": ("POST", ("Message cannot be empty",)),
    "discord": ("GET", ()),
}
"""For each service, a request that posts nothing, and the refusals that it gives only for a webhook that exists."""


class ChatOptions(ConnectionOptions):
    format: FormatName | None = Field(None, description="The service. By default, it follows from the URL.")


def format_of(client: ConnectionClient) -> ChatFormat:
    return _format(client.credentials.url, client.options)


def _format(url: str, options: ChatOptions) -> ChatFormat:
    if found := chat_formats.FORMATS[options.format] if options.format else chat_formats.for_url(url):
        return found
    raise Invalid(f"the URL is not that of a known service's webhook; give --format: {', '.join(chat_formats.FORMATS)}")


def _prepare(client: ConnectionClient, options: ChatOptions) -> None:
    _format(client.credentials.url, options)
    if PATH in (client.connection.plain or ()):
        raise Invalid("whoever knows a webhook's path can post to it, so the path cannot be declared plain")


async def _test(client: ConnectionClient) -> str:
    from qadra.connections.http import Request  # aiohttp is slow to import

    service = format_of(client)
    method, refusals = _PROBES[service.name]
    request = Request(
        url="", method=method, headers=JSON, body=b"{}" if method == "POST" else None, follows_redirects=False
    )
    reply = await client.send(request, max_bytes=MAX_REPLY_BYTES)
    if 200 <= reply.status < 300 or any(refusal in reply.excerpt() for refusal in refusals):
        return f"{service.label} knows this webhook. Nothing was posted."
    raise QadraError(f"{service.label} answered with HTTP {reply.status}: {reply.excerpt()}".rstrip(": "))


CHAT = ConnectionKind(
    name="chat",
    label="Chat webhook",
    example_url="https://hooks.slack.com/services/T000/B000/XXXX",
    options=ChatOptions,
    prepare=_prepare,
    test=_test,
    http_refusal="is a chat's webhook, whose messages must pass the tool policy; use a Tool node with post_message",
)
