"""One streamed request to a model, through pydantic-ai. `calls` imports this on first use."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings

from qadra.core.errors import QadraError
from qadra.core.jsonvalues import TooLarge
from qadra.llm import clients, failures, replies, schemas, transport
from qadra.llm.completion import PDF, Listener, Prompt
from qadra.llm.prices import usage_of
from qadra.llm.resolution import ResolvedModel

MAX_REPLY_CHARACTERS = 16_000_000
"""The limit on all that a model writes: its text, its reasoning and its tool calls."""
SMALLEST_OLLAMA_CONTEXT = 2_000
MAX_CHARACTERS_PER_TOKEN = 7
"""Ordinary text has about four, so a server that counts fewer tokens than this gives has not read it all."""


async def complete(resolved: ResolvedModel, *, prompt: Prompt, listener: Listener) -> str:
    """Return the text of a model's reply. A request that is rejected is sent again without the option at fault."""
    model = await clients.load(resolved)
    if any(each.media_type == PDF for each in prompt.attachments) and not _takes_pdfs(resolved, model):
        advice = "read it with ReadDocument and put its text in the prompt, or choose another model"
        raise QadraError(f"the model {resolved.name} cannot be sent a PDF; {advice}", code="pdf_unsupported")
    parameters = _structured(resolved, model, prompt.schema)
    while True:
        try:
            return (await exchange(resolved, prompt, listener, parameters or ModelRequestParameters()))[0]
        except failures.Rejected as error:
            if listener.has_streamed:
                raise
            if prompt.temperature is not None and "temperature" in error.message.lower():
                listener.note(f"the model {resolved.name} rejects a temperature, so it was asked without one")
                prompt = replace(prompt, temperature=None)
            elif parameters:  # the schema is in the instructions too
                parameters = None
            else:
                raise


def _takes_pdfs(resolved: ResolvedModel, model: Model) -> bool:
    """Ollama's protocol has no part for a file, which pydantic-ai's profile of it does not say."""
    profile, types = model.profile, model.profile.get("supported_document_media_types")
    takes_documents = profile.get("supports_document_input", True) and resolved.provider.name != "ollama"
    return takes_documents and (types is None or PDF in types)


def _structured(resolved: ResolvedModel, model: Model, schema: dict[str, Any] | None) -> ModelRequestParameters | None:
    """Return the parameters that hold a reply to its schema, if the model can do that and lose no data."""
    if not (schema and schema.get("type") == "object" and model.profile.get("supports_json_schema_output")):
        return None
    schema = schemas.keeping_objects_open(schema)
    has_grammar = resolved.provider.name in ("anthropic", "bedrock") or resolved.at_provider.startswith("anthropic/")
    if (strict := schemas.strictness(schema)) is False and has_grammar:
        return None
    output = OutputObjectDefinition(schema, name="reply", strict=strict)
    return ModelRequestParameters(output_mode="native", output_object=output)


async def exchange(
    resolved: ResolvedModel,
    prompt: Prompt,
    listener: Listener,
    parameters: ModelRequestParameters,
    history: Sequence[messages.ModelMessage] = (),
) -> tuple[str, messages.ModelResponse]:
    """Stream one reply, and return its text and the whole response. `history` is what followed the prompt."""
    model: Any = await clients.load(resolved)
    sent, settings = [*_messages(prompt), *history], _settings(resolved, prompt)
    pieces: list[str] = []
    length = 0
    transport.reply_end.set(end := transport.ReplyEnd())
    with failures.translated(resolved, model.client):
        async with model_request_stream(
            model, sent, model_settings=settings, model_request_parameters=parameters
        ) as stream:
            listener.begin()
            try:
                async for event in stream:
                    piece, is_text = _written(event)
                    if (length := length + len(piece)) > MAX_REPLY_CHARACTERS:
                        raise TooLarge(f"the model's reply is longer than {MAX_REPLY_CHARACTERS:,} characters")
                    if piece and is_text:
                        pieces.append(piece)
                        listener.stream(piece)
            finally:
                listener.count(resolved.name, usage_of(resolved, response := stream.get()))
    text = "".join(pieces)
    if failure := failures.of_ending(resolved, response, says_done=end.says_done):
        _keep_or_raise(failure, prompt, text, listener)
    if resolved.provider.name == "ollama":
        _note_a_cut_prompt(sent, response.usage.input_tokens, listener)
    return text, response


def _settings(resolved: ResolvedModel, prompt: Prompt) -> ModelSettings:
    given = {"temperature": prompt.temperature, "max_tokens": prompt.max_tokens}
    if resolved.provider.name == "openai":  # whose Responses API would keep each prompt and reply
        given["openai_store"] = False
    return cast(ModelSettings, {name: value for name, value in given.items() if value is not None})


def _keep_or_raise(failure: QadraError, prompt: Prompt, text: str, listener: Listener) -> None:
    if not (failure.code == "reply_cut" and prompt.keeps_cut_text and replies.without_reasoning(text)):
        raise failure
    listener.note(f"the reply was cut at its token limit; max_tokens is {prompt.max_tokens}")


def _note_a_cut_prompt(sent: Sequence[messages.ModelMessage], tokens: int, listener: Listener) -> None:
    """Ollama drops what does not fit its context, and says nothing. Only its count of tokens shows that."""
    contents = (getattr(part, "content", None) for message in sent for part in message.parts)
    characters = sum(len(content) for content in contents if isinstance(content, str))
    if tokens >= SMALLEST_OLLAMA_CONTEXT and characters > tokens * MAX_CHARACTERS_PER_TOKEN:
        listener.note(
            f"Ollama read only {tokens:,} tokens of {characters:,} characters, so it has probably cut the prompt; "
            "raise OLLAMA_CONTEXT_LENGTH on its server"
        )


def _written(event: messages.ModelResponseStreamEvent) -> tuple[str, bool]:
    """Return what an event adds to the reply, and whether that is its text."""
    match event:
        case messages.PartStartEvent(part=messages.TextPart(content=text)):
            return text, True
        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
            return text, True
        case (
            messages.PartStartEvent(
                part=messages.ThinkingPart(content=str(other)) | messages.ToolCallPart(args=str(other))
            )
            | messages.PartDeltaEvent(
                delta=messages.ThinkingPartDelta(content_delta=str(other))
                | messages.ToolCallPartDelta(args_delta=str(other))
            )
        ):
            return other, False
    return "", False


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
    files = [messages.BinaryContent(each.content, media_type=each.media_type) for each in prompt.attachments]
    question = messages.UserPromptPart([prompt.text, *files] if files else prompt.text)
    return [*history, messages.ModelRequest([question])]
