"""A request for a chat completion, as OpenAI's protocol spells it."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from knowledge.selection import CollectionNames
from qadra.core.errors import Invalid
from qadra.core.schemas import RequestModel, parse

_OWN_TOOLS = "an agent calls only the tools that it has in Qadra, so leave it out"
_NO_PROBABILITIES = "Qadra has no access to the probabilities of tokens, so leave it out"
_ONLY_TEXT = "a reply is only text, so leave it out"

_UNSUPPORTED: dict[str, tuple[list[Any], str]] = {
    "n": ([1], "a request gives one reply, so leave it out"),
    "tools": ([[]], _OWN_TOOLS),
    "functions": ([[]], _OWN_TOOLS),
    "tool_choice": (["none", "auto"], _OWN_TOOLS),
    "function_call": (["none", "auto"], _OWN_TOOLS),
    "web_search_options": ([], _OWN_TOOLS),
    "response_format": ([{"type": "text"}], "for JSON, use a flow whose output has the shape that you need"),
    "logprobs": ([False], _NO_PROBABILITIES),
    "top_logprobs": ([0], _NO_PROBABILITIES),
    "logit_bias": ([{}], _NO_PROBABILITIES),
    "modalities": ([["text"]], _ONLY_TEXT),
    "audio": ([], _ONLY_TEXT),
    "moderation": ([], "Qadra moderates nothing, so leave it out"),
}
"""The parameters that it would be wrong to ignore, each with the values that ask for nothing, and with advice."""

_NEVER_CALLED_IF = {"tools": "tool_choice", "functions": "function_call"}


def _text_of(content: Any) -> Any:
    """Return a message's content as one text, whether it came as text, as a list of parts or as null."""
    if not isinstance(content, list):
        return "" if content is None else content
    texts = []
    for part in content:
        if not isinstance(part, dict) or not isinstance(kind := part.get("type"), str):
            raise ValueError('must be text, or a list of parts such as {"type": "text", "text": "…"}')
        if kind not in ("text", "refusal"):
            raise ValueError(f'has a part of the type "{kind[:40]}", and Qadra takes only text')
        if not isinstance(text := part.get(kind), str):
            raise ValueError(f'has a part without "{kind}"')
        texts.append(text)
    return "\n".join(texts)


def _no_tool_calls(value: Any) -> None:
    if value:
        raise ValueError(f"is not supported: {_OWN_TOOLS}")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class RequestMessage(RequestModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[str, BeforeValidator(_text_of)] = ""
    tool_calls: Annotated[None, BeforeValidator(_no_tool_calls)] = None
    function_call: Annotated[None, BeforeValidator(_no_tool_calls)] = None


class StreamOptions(RequestModel):
    include_usage: bool | None = None


class CompletionRequest(RequestModel):
    """The parameters that Qadra acts on. `input`, `connection` and `collection` are its own."""

    model: str = Field(min_length=1, max_length=256)
    messages: list[RequestMessage] = Field(min_length=1, max_length=10_000)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    stop: Annotated[Annotated[list[str], Field(max_length=16)] | None, BeforeValidator(_as_list)] = None
    input: dict[str, Any] | None = None
    connection: str | None = Field(None, max_length=64)
    collection: CollectionNames | None = Field(None, validation_alias=AliasChoices("collection", "collections"))


def parse_request(body: dict[str, Any]) -> CompletionRequest:
    """Parse a request's body. A parameter that is neither acted on nor refused, such as `temperature`, is ignored."""
    for name, (harmless, advice) in _UNSUPPORTED.items():
        is_unused = name in _NEVER_CALLED_IF and body.get(_NEVER_CALLED_IF[name]) == "none"
        if body.get(name) not in (None, *harmless) and not is_unused:
            problem = f"is not supported: {advice}"
            raise Invalid(f'"{name}" {problem}', code="unsupported_parameter", details={name: problem})
    return parse(CompletionRequest, body)
