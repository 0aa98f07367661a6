"""Fields whose label, description, default and options can be templates."""

from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError

from flows.graph import fields
from flows.graph.templates import TemplateError, Text, Value
from flows.nodes.contract import NodeError, Step


def template(form: list[fields.Field]) -> Value:
    return Value([field.as_json() for field in form])


def _check_syntax(form: list[fields.Field]) -> list[fields.Field]:
    try:
        template(form)
    except TemplateError as error:
        raise ValueError(error.message) from None
    return form


Form = Annotated[fields.Fields, AfterValidator(_check_syntax)]


def render(field: fields.Field, step: Step) -> fields.Field:
    def fill(key: str, value: Any) -> Any:
        is_text = key in ("label", "description") or (key == "default" and field.type == "string")
        return (Text(value) if is_text and value is not None else Value(value)).render(step.scope)

    parts = {key: fill(key, value) for key, value in field.model_dump(exclude_unset=True).items()}
    # One option that gives a list stands for all of its items.
    if field.options and len(field.options) == 1 and isinstance(parts["options"][0], list):
        parts["options"] = parts["options"][0]
    try:
        return fields.Field.model_validate(parts)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise NodeError(f'the default or an option of the field "{field.name}" {cause}') from None
