"""A question's fields as a plain HTML form, and what was posted as an answer."""

import json
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from flows.graph.fields import Field
from flows.pages.uploads import UploadField
from flows.services.schemas import QuestionResponse
from qadra.core import jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import Invalid

MAX_RADIO_BUTTONS = 6
ANY_OBJECT = Field(name="data", type="object", label="Data to add", required=False)
"""The field to show for a question that declares none."""


class AnswerForm(forms.Form):
    prefix = "answer"

    def __init__(self, actor: Actor, question: QuestionResponse, data: Any = None, files: Any = None) -> None:
        super().__init__(data, files, auto_id=f"q{question.wait_id.hex}-%s")
        self.question = question
        for field in [Field.model_validate(spec) for spec in question.fields] or [ANY_OBJECT]:
            self.fields[field.name] = _form_field(actor, field)

    def answer(self) -> dict[str, Any]:
        values = {name: value for name, value in self.cleaned_data.items() if value is not None}
        return values if self.question.fields else values.get(ANY_OBJECT.name, {})


class OptionField(forms.ChoiceField):
    """A choice that posts an option's index, so that its type survives. Only the flow's own default is preselected."""

    def __init__(self, field: Field, **kwargs: Any) -> None:
        self.options = field.options or [True, False]
        choices, few = _numbered(self.options), len(self.options) <= MAX_RADIO_BUTTONS
        index = self.options.index(field.default) if field.default in self.options else None
        if index is None and not (few and field.required):
            choices.insert(0, ("", "Choose…" if field.required else "No answer"))
        super().__init__(choices=choices, initial=index, widget=forms.RadioSelect if few else forms.Select, **kwargs)

    def clean(self, value: Any) -> Any:
        index = super().clean(value)
        return self.options[int(index)] if index else None


class MultipleOptionField(forms.MultipleChoiceField):
    """Checkboxes for a list field with options. With nothing ticked, the answer is an empty list."""

    def __init__(self, field: Field, **kwargs: Any) -> None:
        self.options = field.options or []
        ticked = [index for index, option in enumerate(self.options) if option in (field.default or [])]
        kwargs |= {"required": False, "widget": forms.CheckboxSelectMultiple}
        super().__init__(choices=_numbered(self.options), initial=ticked, **kwargs)

    def clean(self, value: Any) -> Any:
        return [self.options[int(index)] for index in super().clean(value)]


class TypedField(forms.CharField):
    """Text, a number, a list or an object. Clearing a default gives the empty value, where the type has one."""

    def __init__(self, field: Field, *, help_text: str, **kwargs: Any) -> None:
        self.field, initial = field, _as_text(field.default)
        hint = {"array": "One item on each line, or a JSON list.", "object": 'A JSON object, such as {"key": "value"}.'}
        rows = min(max(sum(len(line) // 70 + 1 for line in initial.split("\n")), 2), 24)
        widget: forms.Widget = forms.Textarea({"rows": rows, "class": "code" if field.type == "object" else False})
        if field.type in ("number", "integer"):
            widget = forms.NumberInput({"step": "any" if field.type == "number" else "1"})
        help_text = f"{help_text} {hint.get(field.type, '')}".strip()
        super().__init__(initial=initial, strip=field.type != "string", widget=widget, help_text=help_text, **kwargs)

    def clean(self, value: Any) -> Any:
        text = super().clean(value).replace("\r\n", "\n")
        if not text:
            empty = {"string": "", "array": [], "object": {}}.get(self.field.type)
            return None if self.field.default is None else empty
        try:
            return self.field.convert(self._read(text))
        except Invalid as error:
            raise ValidationError(f"This is {error.message.removeprefix('JSON is ')}.") from None
        except ValueError as error:
            raise ValidationError(f"This {error}.") from None

    def _read(self, text: str) -> Any:
        if self.field.type == "array" and not text.startswith("["):
            return [line.strip() for line in text.split("\n") if line.strip()]
        return jsonvalues.loads(text) if self.field.type in ("array", "object") else text


def _form_field(actor: Actor, field: Field) -> forms.Field:
    label = field.label or field.name[:1].upper() + field.name[1:].replace("_", " ")
    kwargs: dict[str, Any] = {"label": label, "help_text": field.description or "", "required": field.required}
    if field.options and field.type == "array":
        return MultipleOptionField(field, **kwargs)
    if field.options or field.type == "boolean":
        return OptionField(field, **kwargs)
    return UploadField(actor, **kwargs) if field.type == "file" else TypedField(field, **kwargs)


def _numbered(options: list[Any]) -> list[tuple[str, str]]:
    def label(option: Any) -> str:
        if isinstance(option, bool):
            return "Yes" if option else "No"
        return option if isinstance(option, str) else jsonvalues.dumps(option, spaced=True)

    return [(str(index), label(option)) for index, option in enumerate(options)]


def _as_text(value: Any) -> str:
    """Return a default as editable text. A list is shown as lines only if reading them back gives the same list."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) and _is_a_line(item) for item in value):
        return "\n".join(value)
    return json.dumps(value, ensure_ascii=False, indent=2)


def _is_a_line(item: str) -> bool:
    return item.splitlines() == [item.strip()] and not item.startswith("[")
