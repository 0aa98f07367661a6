"""Fields: what Start takes as input, and what a question asks for."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import pydantic

from flows.graph.keys import RESERVED, Key
from flows.graph.templates.syntax import is_template
from qadra.core import jsonvalues
from qadra.core.errors import Invalid, did_you_mean

ALWAYS_ACCEPTED = ("user_message", "history")

_PLAIN_NUMBER = re.compile(r"[+-]?(\d{1,100}(\.\d{0,100})?|\.\d{1,100})([eE][+-]?\d{1,3})?", re.ASCII)
_TYPE_NAMES = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "file": "a file: the reply of POST /api/files, or its id",
}


class Field(pydantic.BaseModel):
    name: Key
    type: Literal["string", "number", "integer", "boolean", "array", "object", "file"] = "string"
    label: str | None = None
    description: str | None = None
    required: bool | None = pydantic.Field(None, description="By default, yes unless it has a default.")
    default: Any = pydantic.Field(None, json_schema_extra={"x-widget": "value"})
    options: list[Any] | None = pydantic.Field(None, description="The only values that it accepts.")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @pydantic.model_validator(mode="after")
    def _check_default_and_options(self) -> Self:
        if self.required is None:
            self.required = "default" not in self.model_fields_set
        if self.is_templated:
            return self  # checked once they are filled in
        if self.options and self.type != "array":  # a list's options are for its items
            self.options = [self._coerce(option) for option in self.options]
        if self.default is not None:
            self.default = self.convert(self.default)
        return self

    @property
    def is_templated(self) -> bool:
        return is_template(jsonvalues.dumps([self.default, self.options]))

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True) | ({"default": self.default} if self.has_default else {})

    def convert(self, given: Any) -> Any:
        value = self._coerce(given)
        chosen = value if self.type == "array" else [value]
        if self.options and any(item not in self.options for item in chosen):
            options = ", ".join(map(jsonvalues.dumps, self.options))
            raise ValueError(f"must be one of {options}, not {jsonvalues.describe(given)}")
        return value

    def _coerce(self, raw: Any) -> Any:
        value = _from_text(raw) if isinstance(raw, str) and self.type != "string" else raw
        match self.type, value:
            case ("string", str()) | ("boolean", bool()) | ("array", list()) | ("object", dict()):
                return value
            case "number", int() | float() if not isinstance(value, bool):
                return value
            case "integer", int() | float() if not isinstance(value, bool) and value == int(value):
                return int(value)
            case "file", {"id": str(file_id)} if is_file_id(file_id):
                return value
            case "file", str() if is_file_id(value):
                return {"id": value}
        raise ValueError(f"must be {_TYPE_NAMES[self.type]}, not {jsonvalues.describe(raw)}")


def is_file_id(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", text))


def _unique(fields: list[Field]) -> list[Field]:
    for name, count in Counter(field.name for field in fields).items():
        if count > 1:
            raise ValueError(f'there are {count} fields named "{name}"')
    return fields


Fields = Annotated[list[Field], pydantic.AfterValidator(_unique)]


def check_input(fields: Sequence[Field], data: Any) -> dict[str, Any]:
    """Return the input, converted and with defaults. An error's details give each problem under its field's name."""
    if not isinstance(data, dict):
        raise Invalid(f"the input must be an object, not {jsonvalues.describe(data)}", code="invalid_input")
    declared = {field.name for field in fields}
    checked: dict[str, Any] = {}
    errors = {RESERVED: "is a reserved name"} if RESERVED in data else {}
    for field in fields:
        value = data.get(field.name)
        try:
            if value is not None and (value != "" or field.type == "string"):
                checked[field.name] = field.convert(value)
            elif field.has_default and not (field.required and field.default is None):
                checked[field.name] = field.default
            elif field.required:
                errors[field.name] = "is required"
        except ValueError as error:
            errors[field.name] = str(error)
    for key, value in data.items():
        if not fields or (key in ALWAYS_ACCEPTED and key not in declared):
            checked[key] = value
        elif key not in declared and len(errors) < 20:
            errors.setdefault(key[:200], f"is not a field here{did_you_mean(key, declared)}")
    if errors:
        message = "; ".join(f'"{name}" {problem}' for name, problem in errors.items())
        raise Invalid(message, code="invalid_input", details=errors)
    return checked


def _from_text(text: str) -> Any:
    """Return the boolean, number, list or object that the text spells, or else the text itself."""
    plain = text.strip()
    if plain.lower() in ("true", "false"):
        return plain.lower() == "true"
    if _PLAIN_NUMBER.fullmatch(plain):
        return int(plain) if plain.lstrip("+-").isdecimal() else float(plain) if math.isfinite(float(plain)) else text
    try:
        return jsonvalues.loads(plain) if plain.startswith(("[", "{")) else text
    except Invalid:
        return text
