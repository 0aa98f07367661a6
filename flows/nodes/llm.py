"""Nodes that call a language model."""

import asyncio
import re
from collections.abc import Awaitable, Iterable
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from flows import signals
from flows.graph.keys import widget
from flows.graph.spec import Config, Finding
from flows.graph.templates import InputKey, Integer, Number, Text, Value, as_text
from flows.nodes import file_option, model_option
from flows.nodes.branching import DEFAULT, CustomHandle
from flows.nodes.contract import Done, Node, NodeError, Step
from flows.nodes.model_calls import StepModelCalls
from flows.nodes.model_option import ModelOption
from flows.nodes.output_schema import NothingFits, OutputSchema, first_fitting
from qadra.core import storage
from qadra.core.actors import Actor
from qadra.core.file_references import PICTURE_TYPES
from qadra.core.jsonvalues import TooLarge, describe
from qadra.core.storage import StoredFile
from qadra.llm import replies
from qadra.llm.completion import PDF, Attachment, ChatMessage, Prompt

MAX_FILES = 20
MAX_FILE_BYTES = 20 * 1024 * 1024


class Temperature(Number):
    most = 2


class ModelNode(Node):
    category = "Models"

    model: ModelOption = Field(None, description="`NAME:MODEL` or `provider:name`. By default, the tenant's.")

    def model_name(self) -> str | None:
        return model_option.written_name(self.model)

    def tenant_warnings(self, actor: Actor) -> Iterable[Finding]:
        return model_option.problems(self.model, actor)

    def prompt_for(self, step: Step, **parts: Any) -> Prompt:
        return Prompt(model=model_option.render(self.model, step), **parts)

    async def ask(self, step: Step, prompt: Prompt) -> tuple[str, list[str]]:
        """Return the model's reply, which is streamed to the step's viewers, and the notes on the call."""
        calls = StepModelCalls(step, retries=self.retry is None)  # a node's own retries show in the journal
        await calls.wait_for_budget()
        try:
            return await calls.complete(prompt, stream=True), calls.notes
        except TooLarge:
            raise step.scope.rails.exceeded("state_bytes", "the model's reply") from None


def as_note(notes: Iterable[str]) -> str | None:
    return "; ".join(notes) or None


class LLM(ModelNode):
    """Asks a language model, and streams its reply."""

    keywords = ("ai", "prompt", "chat")
    headline = ("prompt",)
    result = "the reply's text, or the checked value if there is an `output_schema`"

    prompt: Annotated[Text, widget("multiline")] = Field(description="What to ask.")
    system: Annotated[Text, widget("multiline")] = Field(Text(""), description="Standing instructions.")
    messages: Value = Field(Value([]), description="Earlier turns, as a list of `{role, content}`: `{{ history }}`.")
    files: Value | None = Field(None, description="Pictures and PDFs, one or a list: `{{ photo }}`.")
    temperature: Temperature | None = Field(None, description="From 0 to 2.")
    max_tokens: Integer | None = Field(
        None, description="The longest reply. A text that is cut at it is kept, with a note."
    )
    output_schema: OutputSchema | None = Field(None, description="A JSON Schema that the reply must fit.")

    def config_warnings(self) -> Iterable[Finding]:
        return file_option.warnings([self.files.source] if self.files else [])

    def run(self, step: Step) -> Awaitable[Done]:
        scope = step.scope
        prompt = self.prompt_for(
            step,
            text=self.prompt.render(scope),
            system=self.system.render(scope),
            earlier=chat_messages(self.messages.render(scope)),
            temperature=self.temperature.render(scope) if self.temperature else None,
            max_tokens=self.max_tokens.render(scope) if self.max_tokens else None,
            keeps_cut_text=bool(self.max_tokens) and not self.output_schema,
            schema=self.output_schema,
        )
        return self._read(step, prompt, _readable_files(step, self.files.render(scope)) if self.files else [])

    async def _read(self, step: Step, prompt: Prompt, files: list[StoredFile]) -> Done:
        if files:
            prompt = replace(prompt, attachments=await asyncio.to_thread(_attachments, files))
        reply, notes = await self.ask(step, prompt)
        if not self.output_schema:
            return step.done(reply, note=as_note(notes))
        try:
            return step.done(await first_fitting(reply, self.output_schema), note=as_note(notes))
        except NothingFits as error:
            cause = error.mismatch or f"it holds no JSON: {describe(reply)}"
        raise NodeError(f"the model's reply does not fit output_schema: {cause}")


def _readable_files(step: Step, value: Any) -> list[StoredFile]:
    references = [item for item in _flattened(value) if item not in (None, "")]
    if not references:
        return []
    if len(references) > MAX_FILES:
        raise NodeError(f'"files" has {len(references)} files, and the limit is {MAX_FILES}')
    actor = step.context.actor()
    files = [storage.readable(actor, reference, execution_id=step.context.execution_id) for reference in references]
    if other := next((file for file in files if file.content_type not in (*PICTURE_TYPES, PDF)), None):
        raise NodeError(f"{other} is not a PNG, JPEG, GIF or WebP picture, or a PDF; read it with ReadDocument")
    if sum(file.size for file in files) > MAX_FILE_BYTES:
        raise NodeError(f"the files are larger than {MAX_FILE_BYTES:,} bytes together")
    signals.outside_read.send(LLM, root_id=step.context.root_id, what="an uploaded file")
    return files


def _flattened(value: Any) -> list[Any]:
    """Return the items of a list, which may hold the lists of `files` fields."""
    return [each for item in value for each in _flattened(item)] if isinstance(value, list) else [value]


def _attachments(files: list[StoredFile]) -> list[Attachment]:
    attachments = [Attachment(file.content(), file.content_type) for file in files]
    for file, each in zip(files, attachments, strict=True):
        if each.media_type == PDF and b"%PDF-" not in each.content[:1024]:
            raise NodeError(f"{file} is named as a PDF, but is not one")
    return attachments


def chat_messages(value: Any) -> list[ChatMessage]:
    turns = [] if value is None else value
    roles = ("user", "assistant", "system")
    if not (isinstance(turns, list) and all(isinstance(turn, dict) and turn.get("role") in roles for turn in turns)):
        raise NodeError('"messages" must be a list of {role, content}, where role is user, assistant or system')
    return [ChatMessage(turn["role"], as_text(turn.get("content"))) for turn in turns]


def object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


class Route(Config):
    handle: CustomHandle
    description: Text = Text("")


class Router(ModelNode):
    """Has a language model choose a way to go.

    A reply that names no route, or several, takes `default`.
    """

    keywords = ("ai", "classify")
    fixed_handles = (DEFAULT,)
    handles_from = "routes"
    headline = ("input_key",)
    result = "the handle chosen"

    input_key: InputKey = Field(description="The key of state that holds the text.")
    routes: list[Route] = Field(min_length=1, description="Each handle, and when to take it.")

    @model_validator(mode="after")
    def _has_distinct_routes(self) -> Self:
        if len({route.handle.lower() for route in self.routes}) < len(self.routes):
            raise ValueError("routes: two routes have the same handle")
        return self

    def run(self, step: Step) -> Awaitable[Done]:
        lines = [f"- {route.handle}: {route.description.render(step.scope)}" for route in self.routes]
        system = "\n".join(["Choose the one route that fits the user's text.", *lines, f"- {DEFAULT}: none of these"])
        schema = object_schema({"route": {"type": "string", "enum": list(self.handles())}})
        text = as_text(self.input_key.evaluate(step.scope))
        return self._read(step, self.prompt_for(step, text=text, system=system, schema=schema))

    async def _read(self, step: Step, prompt: Prompt) -> Done:
        reply, notes = await self.ask(step, prompt)
        values = replies.json_values(reply)
        stated = (value["route"] for value in values if isinstance(value, dict) and "route" in value)
        choice = str(next(stated, replies.without_reasoning(reply))).strip().lower()
        handles = [*(route.handle for route in self.routes), DEFAULT]
        mentioned = [name for name in handles if re.search(rf"(?<![\w-]){re.escape(name.lower())}(?![\w-])", choice)]
        named = [name for name in handles if name.lower() == choice] or mentioned
        if len(named) == 1:
            return step.done(named[0], handle=named[0], note=as_note(notes))
        notes.append(f"the reply names no one route: {describe(choice)}")
        return step.done(DEFAULT, handle=DEFAULT, note=as_note(notes))
