"""Answering a flow's question with the text of a message."""

from typing import Any

from flows.graph.fields import Field
from flows.graph.templates import as_text
from flows.services.schemas import QuestionResponse
from qadra.core.errors import Conflict, Invalid

_TYPES = ("string", "number", "integer", "boolean")
_BOOLEANS = {"yes": True, "true": True, "no": False, "false": False}


def field_of(question: QuestionResponse) -> Field | None:
    """Return the one field that a message would fill, or None if the question needs its form.

    A question for a role is a sign-off, as an approval is, so only its own buttons decide it.
    """
    if question.kind != "input" or question.role:
        return None
    fields = [Field.model_validate(spec) for spec in question.fields]
    candidates = [field for field in fields if field.required] or fields
    return candidates[0] if len(candidates) == 1 and candidates[0].type in _TYPES else None


def answer_from(question: QuestionResponse, text: str) -> dict[str, Any]:
    """Return the answer that a text gives. Nothing is guessed: the whole text must be a value of the field."""
    if (field := field_of(question)) is None:
        raise Conflict("a message cannot answer this question; use its form", code="needs_form")
    word = text.rstrip(".!").casefold()
    if field.type == "boolean":
        matches, expected = [_BOOLEANS[word]] if word in _BOOLEANS else [], "yes or no"
    elif field.options:
        exact = [option for option in field.options if as_text(option) == text]
        matches = exact or [option for option in field.options if as_text(option).rstrip(".!").casefold() == word]
        expected = f"one of {', '.join(map(as_text, field.options[:20]))}"
    else:
        return {field.name: text}  # which is converted and checked as any answer is
    if len(matches) != 1:
        raise Invalid(f"the answer must be {expected}; type that alone, or use the form", code="invalid_input")
    return {field.name: matches[0]}
