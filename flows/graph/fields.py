"""Fields: what Start takes as input, and what a question asks for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal, Self

import pydantic

from flows.graph.field_values import PartErrors, Place, coerce, path_of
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
FILLED_IN = "filled in"
"""The context for reading a field whose templates have been filled in. A default that does not fit is then an error."""

ItemType = Literal["string", "number", "integer", "boolean", "object"]

_NO_FILES = "a file cannot be inside a list or an object; give it a field of its own, of the type file or files"
_INSIDES = {"items", "fields"}
_ITEM_TYPES = ("string", "number", "integer", "boolean")


def _only_for(field_type: str, description: str) -> Any:
    """Return an optional key that the editor shows only for fields of one type."""
    return pydantic.Field(None, description=description, json_schema_extra={"x-for-type": field_type})


class Items(pydantic.BaseModel):
    """What each item of a list is."""

    type: ItemType | None = None
    strict: bool | None = pydantic.Field(None, description="Check the items that a program sends, as well as a form's.")
    fields: "Fields | None" = pydantic.Field(None, description="For objects: the columns of the table.")

    @pydantic.model_validator(mode="after")
    def _check_type(self) -> Self:
        if self.fields and self.type not in (None, "object"):
            raise ValueError(f'items that have fields are objects, so their type cannot be "{self.type}"')
        self.type = "object" if self.fields else self.type
        return self


class Field(pydantic.BaseModel):
    name: Key
    type: Literal["string", "number", "integer", "boolean", "array", "object", "file", "files"] = "string"
    label: str | None = None
    description: str | None = None
    required: bool | None = pydantic.Field(None, description="By default, yes unless it has a default.")
    default: Any = pydantic.Field(None, json_schema_extra={"x-widget": "value"})
    options: list[Any] | None = pydantic.Field(None, description="The only values that it accepts.")
    multiline: bool | None = _only_for("string", "A larger box, where Enter adds a line.")
    items: Items | None = _only_for("array", "What each item is.")
    fields: "Fields | None" = _only_for("object", "What the object holds.")
    _why_ignored: str | None = None

    @pydantic.model_validator(mode="after")
    def _check_columns(self) -> Self:
        columns = columns_of(self)
        if any(column.takes_files for column in columns):
            raise ValueError(_NO_FILES)
        if len(columns) > MAX_COLUMNS:
            raise ValueError(f"it has {len(columns)} fields inside it, and the limit is {MAX_COLUMNS}")
        if self._nesting() > MAX_NESTING:
            raise ValueError(f"it has more than {MAX_NESTING} levels of fields inside it")
        if columns and self.options:
            raise ValueError("it cannot have both options and fields")
        return self

    @pydantic.model_validator(mode="after")
    def _check_default_and_options(self) -> Self:
        if self.required is None:
            self.required = "default" not in self.model_fields_set
        if self.is_templated:
            return self  # checked once they are filled in
        # A list's options are for its items.
        if self.options and (each := _strict_item(self) if self.type == "array" else self):
            self.options = [coerce(each.type, option) for option in self.options]
        if self.default is not None:
            self.default = converted_default(self)
        return self

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _read(
        cls, data: Any, validate: pydantic.ModelWrapValidatorHandler[Self], info: pydantic.ValidationInfo
    ) -> Self:
        """Read a field. Stored flows may use `multiline`, `items` and `fields` in their own sense, and stay valid."""
        if not isinstance(data, dict):
            return validate({"name": data} if isinstance(data, str) else data)
        plain = {key: value for key, value in data.items() if key not in _INSIDES}
        if not isinstance(plain.get("multiline"), bool):
            plain.pop("multiline", None)
        try:
            return validate(plain | _insides(data))
        except ValueError as error:
            if info.context == FILLED_IN:
                raise
            field = validate(plain)
            field._why_ignored = _cause(error)
            return field

    @property
    def is_templated(self) -> bool:
        own = is_template(jsonvalues.dumps([self.default, self.options]))
        return own or any(column.is_templated for column in columns_of(self))

    @property
    def takes_files(self) -> bool:
        return self.type in ("file", "files")

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    @property
    def is_always_set(self) -> bool:
        """Whether an input or an answer that is accepted always has this key."""
        return bool(self.required or self.has_default)

    def as_json(self) -> dict[str, Any]:
        spec = self.model_dump(exclude_none=True, exclude=_INSIDES)
        inner = {"fields": [column.as_json() for column in columns]} if (columns := columns_of(self)) else {}
        spec |= {"items": self.items.model_dump(exclude_none=True, exclude=_INSIDES) | inner} if self.items else inner
        return spec | ({"default": self.default} if self.has_default else {})

    def convert(self, given: Any) -> Any:
        """Return the value in this field's type. Raise `ValueError`, or `PartErrors` if only parts of it are wrong."""
        return _Conversion().run(self, given)

    def _nesting(self) -> int:
        return max((1 + column._nesting() for column in columns_of(self)), default=0)


def _unique(fields: list[Field]) -> list[Field]:
    for name, count in Counter(field.name for field in fields).items():
        if count > 1:
            raise ValueError(f'there are {count} fields named "{name}"')
    return fields


Fields = Annotated[list[Field], pydantic.AfterValidator(_unique)]
Items.model_rebuild()
Field.model_rebuild()


def columns_of(field: Field) -> list[Field]:
    """Return the fields of an object, or of each object in a list."""
    return (field.items.fields if field.items else field.fields) or []


def is_read_by_line(field: Field) -> bool:
    """Return whether this is a list of numbers or of booleans, which takes text with one item on each line."""
    return field.items is not None and field.items.type in ("number", "integer", "boolean")


def converted_default(field: Field) -> Any:
    """Return a field's default in its type. Its objects are drafts, which may lack values and lose unknown keys."""
    return _Conversion(is_draft=True).run(field, field.default)


def without_columns(field: Field, cause: str) -> Field:
    """Return a field as it is without the fields inside it, which cannot be used for this cause."""
    plain = Field.model_validate(field.model_dump(exclude_unset=True, exclude=_INSIDES))
    plain._why_ignored = cause
    return plain


def warnings(fields: Iterable[Field]) -> Iterator[str]:
    """Yield a warning for each field, at any depth, whose `items` or `fields` could not be used."""
    for field in fields:
        if field._why_ignored:
            key = "items" if field.type == "array" else "fields"
            yield f'the field "{field.name}" ignores its "{key}": {field._why_ignored}'
        yield from warnings(columns_of(field))


def _insides(data: dict[str, Any]) -> dict[str, Any]:
    """Return what a field says that it holds, unless it says so in another format, such as JSON Schema."""
    if data.get("type") == "object" and _has_fields(data):
        return {"fields": data["fields"]}
    items = data.get("items") if data.get("type") == "array" else None
    if isinstance(items, Items) or _has_fields(items):
        return {"items": items}
    items = items if isinstance(items, dict) else {"type": items}
    if items.get("type") in ("file", "files"):
        raise ValueError(_NO_FILES)
    return {"items": items} if items.keys() <= Items.model_fields.keys() and items.get("type") in _ITEM_TYPES else {}


def _has_fields(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("fields"), list) and bool(data["fields"])


def _cause(error: ValueError) -> str:
    if not isinstance(error, pydantic.ValidationError):
        return str(error)
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
    cause = "is required" if first["type"] == "missing" else cause
    if isinstance(first.get("ctx", {}).get("error"), PartErrors) and not first["loc"]:
        return f"its default {cause}"
    return f"{path_of('', first['loc']).removeprefix('.')}: {cause}" if first["loc"] else cause


def _item(field: Field) -> Field | None:
    return _ITEMS.get(field.items.type) if field.items else None


def _strict_item(field: Field) -> Field | None:
    return _item(field) if field.items and field.items.strict else None


_ITEMS: dict[str | None, Field] = {kind: Field.model_validate({"name": "item", "type": kind}) for kind in _ITEM_TYPES}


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
        item = _strict_item(field)
        if isinstance(given, str) and is_read_by_line(field) and not given.lstrip().startswith("["):
            # This is what a form sends. A list is checked only if it is strict, since stored flows took any item.
            given, item = [line.strip() for line in given.split("\n") if line.strip()], _item(field)
        value = coerce(field.type, given)
        if field.fields:
            return self._object(field.fields, value, place)
        if columns := columns_of(field):
            return [self._row(columns, row, (*place, index)) for index, row in enumerate(value)]
        if item:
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
                is_draft = columns_of(column) and column.default is not None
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
    if field.type == "files" and field.required and value == []:
        return False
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
                is_draft = columns_of(field) and field.default is not None
                checked[field.name] = field.convert(field.default) if is_draft else field.default
            elif field.required:
                errors[field.name] = "is required"
        except ValueError as error:
            errors[field.name] = str(error)
            if isinstance(error, PartErrors):
                parts |= {path_of(field.name, place): problem for place, problem in error.problems.items()}
    for key, value in data.items():
        if not fields or (key in ALWAYS_ACCEPTED and key not in declared):
            checked[key] = value
        elif key not in declared and len(errors) < 20:
            errors.setdefault(key[:200], f"is not a field here{did_you_mean(key, declared)}")
    if errors:
        message = "; ".join(f'"{name}" {problem}' for name, problem in errors.items())
        raise Invalid(message, code="invalid_input", details=parts | errors)
    return checked
