"""The node that has a language model fill in fields from a text."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Self

from pydantic import Field, PrivateAttr, model_validator

from flows.graph import field_schemas, fields
from flows.graph.spec import TemplateUse
from flows.graph.templates import InputKey, as_text
from flows.nodes import field_templates
from flows.nodes.contract import Done, Step
from flows.nodes.llm import ModelNode, as_note, object_schema
from qadra.llm import replies
from qadra.llm.completion import Prompt


class Extract(ModelNode):
    """Has a language model pick named values out of a text.

    A value that the text lacks, or that is not of its field's type, is the field's default or else null. If the reply
    holds no JSON, all are null. The step's note says which. A variable given by name alone can be of any type; a
    field with no `type` is a string.
    """

    keywords = ("ai", "parse", "structured")
    headline = ("output_variables",)

    input_key: InputKey = Field(description="The key of state that holds the text.")
    output_variables: field_templates.Form = Field(
        min_length=1,
        description="Names or fields. Each becomes a key of state.",
        json_schema_extra={"x-name-alone": "any"},
    )
    _untyped: frozenset[str] = PrivateAttr(frozenset())
    """The variables that are given by name alone."""

    @model_validator(mode="wrap")
    @classmethod
    def _note_names_alone(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        node = validate(data)
        if isinstance(data, dict):
            node._untyped = frozenset(each for each in data["output_variables"] if isinstance(each, str))
        return node

    @model_validator(mode="after")
    def _wants_no_file(self) -> Self:
        if any(field.takes_files for field in self.output_variables):
            raise ValueError("output_variables: a model cannot give a file")
        return self

    def writes(self, node_id: str) -> tuple[str, ...]:
        return (*(field.name for field in self.output_variables), *filter(None, [self.output_key]))

    def template_uses(self) -> Iterator[TemplateUse]:
        yield from super().template_uses()
        yield TemplateUse("output_variables", field_templates.template(self.output_variables))

    def run(self, step: Step) -> Awaitable[Done]:
        variables = [field_templates.render(field, step) for field in self.output_variables]
        schema = object_schema({field.name: _schema_of(field, field.name in self._untyped) for field in variables})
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
                extracted[field.name] = _converted(field, found.get(field.name), field.name in self._untyped)
            except ValueError as error:
                extracted[field.name] = field.default
                notes.append(f'"{field.name}" {error}, so it is {"null" if field.default is None else "its default"}')
        return self._done(extracted, notes)

    def _done(self, values: dict[str, Any], notes: list[str]) -> Done:
        writes = {**values, self.output_key: values} if self.output_key else values
        return Done(writes=writes, note=as_note(notes))


def _schema_of(field: fields.Field, is_untyped: bool) -> dict[str, Any]:
    types = [field_schemas.strict_type(field)]
    if is_untyped:
        types += [{"type": "number"}, {"type": "boolean"}, {"type": "array", "items": {"type": "string"}}]
    description = field.description or field.label
    return {"anyOf": [*types, {"type": "null"}], **({"description": description} if description else {})}


def _converted(field: fields.Field, value: Any, is_untyped: bool) -> Any:
    if value is None:
        raise ValueError("is not in the reply")
    if is_untyped:
        return value
    if field.type == "string" and not isinstance(value, list | dict):
        text = as_text(value)
        value = next((option for option in field.options or () if option.lower() == text.strip().lower()), text)
    return field.convert(value)
