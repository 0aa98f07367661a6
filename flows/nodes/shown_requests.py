"""Requests as a trial shows them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qadra.connections.secrets import MASK, Credentials, Scrubber
from qadra.core import jsonvalues
from qadra.llm.completion import Prompt
from qadra.llm.dialogue import Exchange, ToolSpec

if TYPE_CHECKING:
    from qadra.connections.http import Request


def of_http(request: "Request", credentials: Credentials | None) -> dict[str, Any]:
    """Return a request with the names of the headers that its connection adds, and none of their values."""
    from qadra.connections import http, request_urls  # aiohttp is slow to import

    url, headers = str(http.resolve(request, credentials).with_user(None)), dict(request.headers)
    shown = {"method": request.method, "url": url, "headers": headers, "body": _body(request.body)}
    if credentials is None:
        return shown
    headers |= dict.fromkeys([*credentials.request_headers(), *["Authorization"] * bool(credentials.oauth)], MASK)
    scrubbed = Scrubber(credentials).value(shown)
    return scrubbed | {"url": request_urls.concealed(credentials, scrubbed["url"])}


def _body(content: bytes | None) -> str | None:
    """Return a body as text. Of a multipart one, each part's headers and text can be read, whatever its files hold."""
    if content is None or not content.startswith(b"--"):
        return None if content is None else _text(content)
    parts = (part.partition(b"\r\n\r\n") for part in content.split(b"\r\n--"))
    return "\r\n--".join("".join(map(_text, part)) for part in parts)


def _text(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return f"({len(content):,} bytes that are not text)"


def of_model(prompt: Prompt, tools: Sequence[ToolSpec] = (), earlier: Sequence[Exchange] = ()) -> dict[str, Any]:
    """Return what a model is asked. Of an agent's later turn, return only the messages that are new."""
    if earlier:
        turn = earlier[-1].turn
        calls = [f"{call.name}({jsonvalues.dumps(call.arguments, spaced=True)})" for call in turn.calls]
        said = {"role": "assistant", "content": "\n".join([turn.text, *calls]).strip()}
        return {"messages": [said, *({"role": "tool", "content": result} for result in earlier[-1].results)]}
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    options = {
        "model": prompt.model,
        "temperature": prompt.temperature,
        "max_tokens": prompt.max_tokens,
        "schema": prompt.schema,
        "files": [each.media_type for each in prompt.attachments] or None,
        "tools": [tool.name for tool in tools] or None,
    }
    messages = [*system, *map(vars, prompt.earlier), {"role": "user", "content": prompt.text}]
    return {"messages": messages} | {name: value for name, value in options.items() if value is not None}
