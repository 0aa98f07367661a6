"""Typed values that cross the API and the command line."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from qadra.core.errors import Invalid

RequestT = TypeVar("RequestT", bound="RequestModel")


class ResponseModel(BaseModel):
    """What Qadra sends. Every key is always there."""

    model_config = ConfigDict(defer_build=True, from_attributes=True, json_schema_serialization_defaults_required=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class RequestModel(BaseModel):
    """What Qadra takes."""

    model_config = ConfigDict(defer_build=True)


class StrictRequestModel(RequestModel):
    """A request in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid")


def parse(schema: type[RequestT], data: Any) -> RequestT:
    """The checked value. The error's details give each fault under its field's name."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        faults = {
            ".".join(map(str, fault["loc"]))[:200]: _WORDS.get(fault["type"]) or _in_words(fault["msg"])
            for fault in error.errors()[:20]
        }
        message = "; ".join(f'"{name}" {fault}' if name else fault for name, fault in faults.items())
        raise Invalid(message, details=faults) from None


_WORDS = {"missing": "is required", "extra_forbidden": "is not a field here", "dict_type": "must be an object"}


def _in_words(message: str) -> str:
    for opening in ("Input should", "String should", "List should"):
        message = message.replace(opening, "must")
    return message.removeprefix("Value error, ")
