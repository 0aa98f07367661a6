"""The part of a model call that needs pydantic-ai. `completion` imports it on first use."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic_ai import messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError, ModelHTTPError, UserError
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings

from qadra.connections import Credentials, Scrubber
from qadra.core.errors import Invalid, QadraError
from qadra.core.jsonvalues import TooLarge
from qadra.llm.completion import Listener, Prompt
from qadra.llm.prices import usage_of

MAX_REPLY_CHARACTERS = 16_000_000
MAX_LOADED_MODELS = 64

loaded: dict[str, Model] = {}
_lock = asyncio.Lock()


async def load(name: str) -> Model:
    """Return a model and its client. The first use imports its provider's SDK, off the loop."""
    if name not in loaded:
        async with _lock:
            if name not in loaded:
                loaded[name] = await asyncio.to_thread(_load, name)
                if len(loaded) > MAX_LOADED_MODELS:
                    del loaded[next(iter(loaded))]
    return loaded[name]


def _load(name: str) -> Model:
    try:
        model: Any = infer_model(name)
    except UserError as error:
        raise Invalid(f"the model {name} is not set up: {str(error).partition(' or pass it')[0]}") from None
    # A node's `retry` is the only retry, so that every attempt shows in the journal.
    model.client.max_retries = 0
    if name.partition(":")[0] != "anthropic":
        _send_messages_as_they_are(model.client.chat.completions)
    return model


def _send_messages_as_they_are(completions: Any) -> None:
    """Have OpenAI's SDK take the messages through `extra_body`.

    Otherwise it walks the whole history against its type hints for every turn, on the loop, and changes nothing.
    """
    create = completions.create

    def create_directly(*, messages: Any, extra_body: Any = None, **options: Any) -> Any:
        return create(messages=[], extra_body={"messages": messages, **(extra_body or {})}, **options)

    completions.create = create_directly


async def request(model: Model, prompt: Prompt, listener: Listener) -> str:
    with translate_errors(model):
        if prompt.schema and prompt.schema.get("type") == "object" and model.profile.get("supports_json_schema_output"):
            output = OutputObjectDefinition(prompt.schema, name="reply")
            structured = ModelRequestParameters(output_mode="native", output_object=output)
            try:
                return (await exchange(model, prompt, listener, structured))[0]
            except ModelHTTPError as error:
                # A server that only writes text refuses the schema, and has it in the instructions instead.
                if error.status_code not in (400, 422, 501):
                    raise
        return (await exchange(model, prompt, listener, ModelRequestParameters()))[0]


@contextmanager
def translate_errors(model: Model) -> Iterator[None]:
    """Turn a failed call into an error that names the model and the cause."""
    try:
        yield
    except ModelHTTPError as error:
        body = _scrubber(model).text(str(error.body))[:500]
        raise QadraError(f"the model {model.model_name} answered {error.status_code}: {body}") from None
    except (AgentRunError, UserError) as error:
        cause = _scrubber(model).text(str(error))
        raise QadraError(f"the call to the model {model.model_name} failed: {cause}") from None


def _scrubber(model: Any) -> Scrubber:
    """Return the scrubber of a model's credentials, which a gateway may quote when it refuses them."""
    client = model.client
    keys = {name: key for name in ("api_key", "auth_token") if (key := getattr(client, name, None))}
    return Scrubber(Credentials(url=str(client.base_url), headers=keys))


async def exchange(
    model: Model,
    prompt: Prompt,
    listener: Listener,
    parameters: ModelRequestParameters,
    history: Sequence[messages.ModelMessage] = (),
) -> tuple[str, messages.ModelResponse]:
    """Stream one reply, and return its text and the whole response. `history` is what followed the prompt."""
    options = ModelSettings()
    if prompt.temperature is not None:
        options["temperature"] = prompt.temperature
    if prompt.max_tokens is not None:
        options["max_tokens"] = prompt.max_tokens
    pieces: list[str] = []
    length = 0
    async with model_request_stream(
        model, [*_messages(prompt), *history], model_settings=options, model_request_parameters=parameters
    ) as stream:
        try:
            async for event in stream:
                if piece := _text_of(event):
                    pieces.append(piece)
                    listener.stream(piece)
                    if (length := length + len(piece)) > MAX_REPLY_CHARACTERS:
                        raise TooLarge(f"the model's reply is longer than {MAX_REPLY_CHARACTERS:,} characters")
        finally:
            listener.count(f"{model.system}:{model.model_name}", usage_of(model, stream))
    return "".join(pieces), stream.get()


def _text_of(event: messages.ModelResponseStreamEvent) -> str:
    match event:
        case messages.PartStartEvent(part=messages.TextPart(content=text)):
            return text
        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
            return text
    return ""


def _messages(prompt: Prompt) -> list[messages.ModelMessage]:
    instructions = [prompt.system, *(turn.content for turn in prompt.earlier if turn.role == "system")]
    if prompt.schema:
        schema = json.dumps(prompt.schema, ensure_ascii=False)
        instructions.append(f"Reply with JSON alone. It must fit this JSON Schema:\n{schema}")
    history: list[messages.ModelMessage] = []
    if system := "\n\n".join(filter(None, instructions)):
        history.append(messages.ModelRequest([messages.SystemPromptPart(system)]))
    for turn in prompt.earlier:
        if turn.role == "user":
            history.append(messages.ModelRequest([messages.UserPromptPart(turn.content)]))
        elif turn.role == "assistant":
            history.append(messages.ModelResponse([messages.TextPart(turn.content)]))
    pictures = [messages.BinaryContent(picture.content, media_type=picture.media_type) for picture in prompt.pictures]
    question = messages.UserPromptPart([prompt.text, *pictures] if pictures else prompt.text)
    return [*history, messages.ModelRequest([question])]
