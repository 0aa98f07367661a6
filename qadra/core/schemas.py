"""Typed values that cross the API and the command line."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from qadra.core.errors import Invalid

RequestT = TypeVar("RequestT", bound="RequestModel")


class ResponseModel(BaseModel):
    """The base of every response. Every key is always present."""

    model_config = ConfigDict(defer_build=True, from_attributes=True, json_schema_serialization_defaults_required=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class RequestModel(BaseModel):
    """The base of every request body and query."""

    model_config = ConfigDict(defer_build=True)


class StrictRequestModel(RequestModel):
    """A request in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid")


def parse(schema: type[RequestT], data: Any) -> RequestT:
    """Validate data against a schema. The details of `Invalid` give each error under its field's name."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        errors = {
            ".".join(map(str, problem["loc"]))[:200]: _MESSAGES.get(problem["type"]) or _reword(problem["msg"])
            for problem in error.errors()[:20]
        }
        message = "; ".join(f'"{name}" {problem}' if name else problem for name, problem in errors.items())
        raise Invalid(message, details=errors) from None


_MESSAGES = {"missing": "is required", "extra_forbidden": "is not a field here", "dict_type": "must be an object"}


def _reword(message: str) -> str:
    for opening in ("Input should", "String should", "List should"):
        message = message.replace(opening, "must")
    return message.removeprefix("Value error, ")
