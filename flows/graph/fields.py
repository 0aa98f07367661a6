"""Fields: what Start takes as input, and what a question asks for."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, get_args

import pydantic

from flows.graph.keys import RESERVED, Key
from flows.graph.templates.syntax import is_template
from qadra.core import jsonvalues
from qadra.core.errors import Invalid, did_you_mean

ALWAYS_ACCEPTED = ("user_message", "history")
MAX_NESTING = 3
"""How many levels of fields one field may have inside it."""
MAX_COLUMNS = 100
MAX_CELLS = 1_000_000
"""How many values the objects in one field's value may have, counting those that are left out."""
MAX_PROBLEMS = 100

ItemType = Literal["string", "number", "integer", "boolean", "object"]
Place = tuple[int | str, ...]
"""The indexes and names that lead to a part of a value."""

_NO_FILES = "a file cannot be inside a list or an object; give each file a field of its own"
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


def _only_for(field_type: str, description: str) -> Any:
    """Return an optional key that the editor shows only for fields of one type."""
    return pydantic.Field(None, description=description, json_schema_extra={"x-for-type": field_type})


class Items(pydantic.BaseModel):
    """What each item of a list is."""

    type: ItemType | None = None
    fields: "Fields | None" = pydantic.Field(None, description="For objects: the columns of the table.")

    @pydantic.model_validator(mode="after")
    def _check_type(self) -> Self:
        if self.fields and self.type not in (None, "object"):
            raise ValueError(f'items that have fields are objects, so their type cannot be "{self.type}"')
        self.type = "object" if self.fields else self.type
        return self


class Field(pydantic.BaseModel):
    name: Key
    type: Literal["string", "number", "integer", "boolean", "array", "object", "file"] = "string"
    label: str | None = None
    description: str | None = None
    required: bool | None = pydantic.Field(None, description="By default, yes unless it has a default.")
    default: Any = pydantic.Field(None, json_schema_extra={"x-widget": "value"})
    options: list[Any] | None = pydantic.Field(None, description="The only values that it accepts.")
    multiline: bool | None = _only_for("string", "A larger box, where Enter adds a line.")
    items: Items | None = _only_for("array", "What each item is.")
    fields: "Fields | None" = _only_for("object", "What the object holds.")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"name": data}
        if not isinstance(data, dict):
            return data
        # A field ignores keys that it does not know, so a stored flow may use these three in a sense of its own.
        known = {key: value for key, value in data.items() if key not in ("multiline", "items", "fields")}
        if isinstance(data.get("multiline"), bool):
            known["multiline"] = data["multiline"]
        if data.get("type") == "object" and _has_fields(data):
            known["fields"] = data["fields"]
        if data.get("type") == "array" and (items := _items_of(data)):
            known["items"] = items
        return known

    @pydantic.model_validator(mode="after")
    def _check_columns(self) -> Self:
        if any(column.type == "file" for column in self.columns):
            raise ValueError(_NO_FILES)
        if len(self.columns) > MAX_COLUMNS:
            raise ValueError(f"has {len(self.columns)} fields inside it, and the limit is {MAX_COLUMNS}")
        if self._nesting() > MAX_NESTING:
            raise ValueError(f"has more than {MAX_NESTING} levels of fields inside it")
        if self.columns and self.options:
            raise ValueError("cannot have both options and fields")
        return self

    @pydantic.model_validator(mode="after")
    def _check_default_and_options(self) -> Self:
        if self.required is None:
            self.required = "default" not in self.model_fields_set
        if self.is_templated:
            return self  # checked once they are filled in
        if self.options and self.type != "array":  # a list's options are for its items
            self.options = [self._coerce(option) for option in self.options]
        if self.options and (item := self.plain_item):
            try:
                self.options = [item._coerce(option) for option in self.options]
            except ValueError:
                self.items = None  # the options say exactly what an item may be
        self.convert_default()
        return self

    @property
    def columns(self) -> "list[Field]":
        """The fields of this object, or of each object in this list."""
        return (self.items.fields if self.items else self.fields) or []

    @property
    def plain_item(self) -> "Field | None":
        """The field that each item must fit, in a list of numbers or of booleans."""
        return _PLAIN_ITEMS.get(self.items.type) if self.items else None

    @property
    def is_templated(self) -> bool:
        own = is_template(jsonvalues.dumps([self.default, self.options]))
        return own or any(column.is_templated for column in self.columns)

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    def as_json(self) -> dict[str, Any]:
        spec = self.model_dump(exclude_none=True, exclude={"items", "fields"})
        inner = {"fields": [column.as_json() for column in self.columns]} if self.columns else {}
        spec |= {"items": {"type": self.items.type, **inner}} if self.items else inner
        return spec | ({"default": self.default} if self.has_default else {})

    def convert(self, given: Any) -> Any:
        """Return the value in this field's type. Raise `ValueError`, or `PartErrors` if only parts of it are wrong."""
        return _Conversion().run(self, given)

    def convert_default(self) -> None:
        """Convert the default. Its objects are drafts, which may lack values, and lose those that have no field."""
        if self.default is None:
            return
        try:
            self.default = _Conversion(is_draft=True).run(self, self.default)
        except PartErrors:
            if self.columns:
                raise
            # A stored flow may have a default that does not fit the type of its items, and must stay valid.
            self.default = self._coerce(self.default)

    def _nesting(self) -> int:
        return max((1 + column._nesting() for column in self.columns), default=0)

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
Items.model_rebuild()
Field.model_rebuild()

# Items of the type "string" are not checked: JSON Schema says it in the same words, and stored flows that say so have
# always taken any item.
_PLAIN_ITEMS: dict[str | None, Field] = {
    kind: Field(name="item", type=kind) for kind in ("number", "integer", "boolean")
}


def _has_fields(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("fields"), list) and bool(data["fields"])


def _items_of(data: dict[str, Any]) -> Any:
    """Return what a list field says of its items, or None if it says nothing or says it in another format."""
    items = data.get("items")
    if isinstance(items, Items) or _has_fields(items):
        return items
    if _has_fields(data):
        return {"fields": data["fields"]}
    if isinstance(items, dict) and items.keys() <= {"type", "fields"}:
        items = items.get("type")
    if items == "file":
        raise ValueError(_NO_FILES)
    return {"type": items} if items in get_args(ItemType) and items != "object" else None


class PartErrors(ValueError):
    """The problems inside a list or an object, each under its place."""

    def __init__(self, problems: dict[Place, str]) -> None:
        self.problems = problems
        first = [f"at {_in_words(place)}: {problem}" for place, problem in list(problems.items())[:3]]
        super().__init__(f"is wrong {'; '.join(first)}{'; and elsewhere' if len(problems) > len(first) else ''}")


def _in_words(place: Place) -> str:
    words = []
    for position, step in enumerate(place):
        if isinstance(step, int):
            words.append(f"{'item' if position == len(place) - 1 else 'row'} {step + 1}")
        else:
            words.append(f'column "{step}"' if position and isinstance(place[position - 1], int) else f'"{step}"')
    return ", ".join(words)


class _Stop(Exception):
    """A conversion has reached one of its limits."""


class _Conversion:
    """One pass over a value, which converts its parts and collects their problems."""

    def __init__(self, *, is_draft: bool = False) -> None:
        self.is_draft = is_draft
        self.problems: dict[Place, str] = {}
        self.cells = 0

    def run(self, field: Field, given: Any) -> Any:
        try:
            value = self._value(field, given, ())
        except _Stop:
            if not self.problems:
                raise ValueError(f"has more than {MAX_CELLS:,} cells") from None
        if self.problems:
            raise PartErrors(self.problems)
        return value

    def _value(self, field: Field, given: Any, place: Place) -> Any:
        value = field._coerce(given)
        if field.fields:
            return self._object(field.fields, value, place)
        if field.columns:
            return [self._row(field.columns, row, (*place, index)) for index, row in enumerate(value)]
        if item := field.plain_item:
            value = [self._part(item, each, (*place, index)) for index, each in enumerate(value)]
        if field.options and any(each not in field.options for each in (value if field.type == "array" else [value])):
            options = ", ".join(map(jsonvalues.dumps, field.options))
            raise ValueError(f"must be one of {options}, not {jsonvalues.describe(given)}")
        return value

    def _part(self, field: Field, given: Any, place: Place) -> Any:
        if self.is_draft and field.type == "string" and isinstance(given, int | float):
            given = jsonvalues.dumps(given)
        try:
            return self._value(field, given, place)
        except ValueError as error:
            self._note(place, str(error))
            return None

    def _row(self, columns: list[Field], row: Any, place: Place) -> Any:
        if isinstance(row, dict):
            return self._object(columns, row, place)
        self._note(place, f"must be an object, not {jsonvalues.describe(row)}")
        return None

    def _object(self, columns: list[Field], given: dict[str, Any], place: Place) -> dict[str, Any]:
        self.cells += len(columns)
        if self.cells > MAX_CELLS:
            raise _Stop
        value = {}
        for column in columns:
            cell = given.get(column.name)
            if _is_given(column, cell):
                value[column.name] = self._part(column, cell, (*place, column.name))
            elif self.is_draft:
                continue
            elif _takes_default(column):
                is_draft = column.columns and column.default is not None
                at = (*place, column.name)
                value[column.name] = self._part(column, column.default, at) if is_draft else column.default
            elif column.required:
                self._note((*place, column.name), "is required")
        if not self.is_draft and not given.keys() <= value.keys():
            names = {column.name for column in columns}
            for key in (key for key in given if key not in names):
                self._note((*place, key[:200]), f"is not a field here{did_you_mean(key, names)}")
        return value

    def _note(self, place: Place, problem: str) -> None:
        self.problems[place] = problem
        if len(self.problems) == MAX_PROBLEMS:
            raise _Stop


def _is_given(field: Field, value: Any) -> bool:
    return value is not None and (value != "" or field.type == "string")


def _takes_default(field: Field) -> bool:
    return field.has_default and not (field.required and field.default is None)


def check_input(fields: Sequence[Field], data: Any) -> dict[str, Any]:
    """Return the input, converted and with defaults.

    An error's details give each problem under its field's name, and one inside a field also under a path such as
    `lines[0].amount`.
    """
    if not isinstance(data, dict):
        raise Invalid(f"the input must be an object, not {jsonvalues.describe(data)}", code="invalid_input")
    declared = {field.name for field in fields}
    checked: dict[str, Any] = {}
    errors = {RESERVED: "is a reserved name"} if RESERVED in data else {}
    parts: dict[str, str] = {}
    for field in fields:
        value = data.get(field.name)
        try:
            if _is_given(field, value):
                checked[field.name] = field.convert(value)
            elif _takes_default(field):
                is_draft = field.columns and field.default is not None
                checked[field.name] = field.convert(field.default) if is_draft else field.default
            elif field.required:
                errors[field.name] = "is required"
        except ValueError as error:
            errors[field.name] = str(error)
            if isinstance(error, PartErrors):
                parts |= {_path(field.name, place): problem for place, problem in error.problems.items()}
    for key, value in data.items():
        if not fields or (key in ALWAYS_ACCEPTED and key not in declared):
            checked[key] = value
        elif key not in declared and len(errors) < 20:
            errors.setdefault(key[:200], f"is not a field here{did_you_mean(key, declared)}")
    if errors:
        message = "; ".join(f'"{name}" {problem}' for name, problem in errors.items())
        raise Invalid(message, code="invalid_input", details=parts | errors)
    return checked


def _path(name: str, place: Place) -> str:
    return name + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)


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
