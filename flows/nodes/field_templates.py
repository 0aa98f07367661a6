"""Fields whose label, description, default and options can be templates."""

from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError

from flows.graph import fields
from flows.graph.templates import TemplateError, Text, Value
from flows.nodes.contract import NodeError, Step


def template(form: list[fields.Field]) -> Value:
    return Value([field.as_json() for field in form])


def _with_usable_columns(field: fields.Field) -> fields.Field:
    try:
        template(fields.columns_of(field))
    except TemplateError as error:
        return fields.without_columns(field, error.message)
    return field


def _check_syntax(form: list[fields.Field]) -> list[fields.Field]:
    form = [_with_usable_columns(field) for field in form]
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

    own = field.model_dump(exclude_unset=True, exclude={"items", "fields"})
    parts = {key: fill(key, value) for key, value in own.items()}
    # One option that gives a list stands for all of its items.
    if field.options and len(field.options) == 1 and isinstance(parts["options"][0], list):
        parts["options"] = parts["options"][0]
    if columns := [render(column, step) for column in fields.columns_of(field)]:
        parts |= {"fields": columns} if field.type == "object" else {"items": {"fields": columns}}
    else:
        parts["items"] = field.items
    try:
        filled = fields.Field.model_validate(parts, context=fields.FILLED_IN)
        # Braces in the data made it look as if it were not filled in yet.
        if columns and filled.is_templated and filled.default is not None:
            filled.default = fields.converted_default(filled)
    except ValueError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ") if isinstance(error, ValidationError) else error
        raise NodeError(f'the default or an option of the field "{field.name}" {cause}') from None
    return filled
