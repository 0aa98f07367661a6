"""The tool `post_message`."""

from typing import Any

from pydantic import Field, field_validator

from agents.sources.chat.kind import CHAT, JSON, MAX_REPLY_BYTES, format_of
from agents.tools import registry
from agents.tools.contract import Arguments, Call, ConnectionTargets, OutcomeUnknown, Tool, ToolError
from qadra.connections import kinds
from qadra.connections.chat_formats import Message
from qadra.connections.client import ConnectionClient
from qadra.core import jsonvalues
from qadra.core.errors import QadraError

MAX_TEXT_LENGTH = 40_000
"""The most that any service takes."""

_LOST_BY_A_GATEWAY = (502, 504)


class MessageArguments(Arguments):
    text: str = Field(max_length=MAX_TEXT_LENGTH, description="Plain text. It cannot be formatted, or mention anyone.")
    title: str = Field("", max_length=200, description="A line above the text.")

    @field_validator("text")
    @classmethod
    def _says_something(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("must not be empty")
        return text

    @field_validator("title")
    @classmethod
    def _is_one_line(cls, title: str) -> str:
        return " ".join(title.split())


def _client(call: Call) -> ConnectionClient:
    assert call.target.connection
    return ConnectionClient(call.target.connection)


def _message(call: Call) -> Message:
    return Message(title=call.arguments.title, text=call.arguments.text)


def _effect(call: Call) -> str:
    service = format_of(client := _client(call))
    service.payload(_message(call))  # so that nobody is asked to approve a message that is too long
    return f'Post a message to {service.label}, through "{client.name}" ({client.connection.address}).'


def _preview(call: Call) -> dict[str, str]:
    parts = {"To": call.target.name, "Title": call.arguments.title, "Text": call.arguments.text}
    return {label: text for label, text in parts.items() if text}


async def _post(call: Call) -> dict[str, Any]:
    from qadra.connections import http  # aiohttp is slow to import

    service = format_of(client := _client(call))
    body = jsonvalues.dumps(service.payload(_message(call))).encode()
    # Past a redirect the message would arrive without its body, and look posted.
    request = http.Request(url="", method="POST", headers=JSON, query=service.query, body=body, follows_redirects=False)
    try:
        reply = await client.send(request, max_bytes=MAX_REPLY_BYTES)
    except (http.ConnectFailed, http.PrivateAddress) as error:
        raise ToolError(f"the message was not posted: {error.message}") from error
    except QadraError as error:
        raise OutcomeUnknown(f"the message may have been posted: {error.message}") from None
    if 200 <= reply.status < 300:
        return {"status": reply.status}
    answer = f"{service.label} answered with HTTP {reply.status}: {reply.excerpt()}".rstrip(": ")
    if reply.status in _LOST_BY_A_GATEWAY:
        raise OutcomeUnknown(f"the message may have been posted: {answer}")
    raise ToolError(f"the message was not posted: {answer}", details=reply.details(), retry_at=reply.retry_at())


POST_MESSAGE = Tool(
    name="post_message",
    description="Posts a message to a channel of Slack, Teams, Google Chat or Discord. Its target is the channel.",
    run=_post,
    arguments=MessageArguments,
    targets=ConnectionTargets(kind=CHAT.name),
    may_be_trusted=True,
    surely_writes=True,
    effect=_effect,
    preview=_preview,
)


def register() -> None:
    kinds.register(CHAT)
    registry.register(POST_MESSAGE)
