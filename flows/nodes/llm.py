"""Nodes that call a language model."""

import re
from collections.abc import Awaitable, Iterable
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from flows.graph import fields
from flows.graph.keys import widget
from flows.graph.spec import Config
from flows.graph.templates import InputKey, Integer, Number, Text, Value, as_text
from flows.nodes import field_templates
from flows.nodes.branching import DEFAULT, CustomHandle
from flows.nodes.contract import Done, Node, NodeError, Step
from flows.nodes.model_calls import StepModelCalls
from flows.nodes.output_schema import NothingFits, OutputSchema, first_fitting
from qadra.core import storage
from qadra.core.jsonvalues import TooLarge, describe
from qadra.llm import replies
from qadra.llm.completion import ChatMessage, Picture, Prompt

MAX_PICTURES = 20
MAX_PICTURE_BYTES = 20 * 1024 * 1024
PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Temperature(Number):
    most = 2


class ModelNode(Node):
    category = "Models"

    model: Text | None = Field(None, description="`provider:name`. By default, `QADRA_MODEL`.")

    def prompt_for(self, step: Step, **parts: Any) -> Prompt:
        return Prompt(model=self.model.render(step.scope) if self.model else None, **parts)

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
    pictures: Value | None = Field(
        None, alias="files", description="Pictures from `file` fields, one or a list: `{{ photo }}`."
    )
    temperature: Temperature | None = Field(None, description="From 0 to 2.")
    max_tokens: Integer | None = Field(None, description="The longest reply.")
    output_schema: OutputSchema | None = Field(None, description="A JSON Schema that the reply must fit.")

    def run(self, step: Step) -> Awaitable[Done]:
        scope = step.scope
        prompt = self.prompt_for(
            step,
            text=self.prompt.render(scope),
            system=self.system.render(scope),
            earlier=chat_messages(self.messages.render(scope)),
            pictures=_pictures(step, self.pictures.render(scope)) if self.pictures else (),
            temperature=self.temperature.render(scope) if self.temperature else None,
            max_tokens=self.max_tokens.render(scope) if self.max_tokens else None,
            schema=self.output_schema,
        )
        return self._read(step, prompt)

    async def _read(self, step: Step, prompt: Prompt) -> Done:
        reply, notes = await self.ask(step, prompt)
        if not self.output_schema:
            return step.done(reply, note=as_note(notes))
        try:
            return step.done(first_fitting(reply, self.output_schema), note=as_note(notes))
        except NothingFits as error:
            cause = error.mismatch or f"it holds no JSON: {describe(reply)}"
        raise NodeError(f"the model's reply does not fit output_schema: {cause}")


def _pictures(step: Step, value: Any) -> list[Picture]:
    references = [item for item in (value if isinstance(value, list) else [value]) if item not in (None, "")]
    if not references:
        return []
    if len(references) > MAX_PICTURES:
        raise NodeError(f'"files" has {len(references)} pictures, and the limit is {MAX_PICTURES}')
    actor = step.context.actor()
    files = [storage.readable(actor, reference, execution_id=step.context.execution_id) for reference in references]
    if other := next((file for file in files if file.content_type not in PICTURE_TYPES), None):
        raise NodeError(f"{other} is not a PNG, JPEG, GIF or WebP picture; read a document with ReadDocument")
    if sum(file.size for file in files) > MAX_PICTURE_BYTES:
        raise NodeError(f"the pictures are larger than {MAX_PICTURE_BYTES:,} bytes together")
    return [Picture(file.content(), file.content_type) for file in files]


def chat_messages(value: Any) -> list[ChatMessage]:
    turns = [] if value is None else value
    roles = ("user", "assistant", "system")
    if not (isinstance(turns, list) and all(isinstance(turn, dict) and turn.get("role") in roles for turn in turns)):
        raise NodeError('"messages" must be a list of {role, content}, where role is user, assistant or system')
    return [ChatMessage(turn["role"], as_text(turn.get("content"))) for turn in turns]


class Extract(ModelNode):
    """Has a language model pick named values out of a text.

    A value that the text lacks, or that is not of its field's type, is the field's default or else null. If the reply
    holds no JSON, all are null. The step's note says which. A variable given by name alone can be of any type.
    """

    keywords = ("ai", "parse", "structured")
    headline = ("output_variables",)

    input_key: InputKey = Field(description="The key of state that holds the text.")
    output_variables: field_templates.Form = Field(
        min_length=1, description="Names or fields. Each becomes a key of state."
    )

    @model_validator(mode="after")
    def _wants_no_file(self) -> Self:
        if any(field.type == "file" for field in self.output_variables):
            raise ValueError("output_variables: a model cannot give a file")
        return self

    def writes(self, node_id: str) -> tuple[str, ...]:
        return (*(field.name for field in self.output_variables), *filter(None, [self.output_key]))

    def reads(self) -> frozenset[str]:
        return super().reads() | field_templates.template(self.output_variables).names

    def run(self, step: Step) -> Awaitable[Done]:
        variables = [field_templates.render(field, step) for field in self.output_variables]
        schema = _object_schema({field.name: _schema_of(field) for field in variables})
        system = "Extract these values from the user's text. Use null for one that the text does not give."
        text = as_text(self.input_key.evaluate(step.scope))
        return self._read(step, self.prompt_for(step, text=text, system=system, schema=schema), variables)

    async def _read(self, step: Step, prompt: Prompt, variables: list[fields.Field]) -> Done:
        names = [field.name for field in variables]
        reply, notes = await self.ask(step, prompt)
        values = [value[0] if isinstance(value, list) and value else value for value in replies.json_values(reply)]
        objects = [value for value in values if isinstance(value, dict)]
        if not objects:
            return self._done(
                dict.fromkeys(names), [*notes, "the reply holds no JSON object, so every variable is null"]
            )
        found = max(objects, key=lambda candidate: sum(name in candidate for name in names))
        extracted = {}
        for field in variables:
            try:
                extracted[field.name] = _converted(field, found.get(field.name))
            except ValueError as error:
                extracted[field.name] = field.default
                notes.append(f'"{field.name}" {error}, so it is {"null" if field.default is None else "its default"}')
        return self._done(extracted, notes)

    def _done(self, values: dict[str, Any], notes: list[str]) -> Done:
        writes = {**values, self.output_key: values} if self.output_key else values
        return Done(writes=writes, note=as_note(notes))


def _object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _is_typed(field: fields.Field) -> bool:
    return "type" in field.model_fields_set or bool(field.options)


def _schema_of(field: fields.Field) -> dict[str, Any]:
    choices = {"enum": field.options} if field.options else {}
    types: list[dict[str, Any]] = [{"type": field.type, **({"items": choices} if field.type == "array" else choices)}]
    if not _is_typed(field):
        types += [{"type": "number"}, {"type": "boolean"}, {"type": "array", "items": {"type": "string"}}]
    description = field.description or field.label
    return {"anyOf": [*types, {"type": "null"}], **({"description": description} if description else {})}


def _converted(field: fields.Field, value: Any) -> Any:
    if value is None:
        raise ValueError("is not in the reply")
    if not _is_typed(field):
        return value
    if field.type == "string" and not isinstance(value, list | dict):
        text = as_text(value)
        value = next((option for option in field.options or () if option.lower() == text.strip().lower()), text)
    return field.convert(value)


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
            raise ValueError("two routes have the same handle")
        return self

    def run(self, step: Step) -> Awaitable[Done]:
        lines = [f"- {route.handle}: {route.description.render(step.scope)}" for route in self.routes]
        system = "\n".join(["Choose the one route that fits the user's text.", *lines, f"- {DEFAULT}: none of these"])
        schema = _object_schema({"route": {"type": "string", "enum": list(self.handles())}})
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
