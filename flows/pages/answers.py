"""A question's fields as a plain HTML form, and what was posted as an answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from flows.graph.fields import Field, columns_of, is_read_by_line
from flows.pages import field_text, tables
from flows.pages.uploads import UploadField
from flows.services.schemas import QuestionResponse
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
        fields = _parse(question.fields) or [ANY_OBJECT]
        cells_per_table = tables.MAX_POSTED_CELLS // max(1, sum(bool(columns_of(field)) for field in fields))
        for field in fields:
            self.fields[field.name] = _form_field(actor, field, cells_per_table)

    def answer(self) -> dict[str, Any]:
        values = {name: value for name, value in self.cleaned_data.items() if value is not None}
        return values if self.question.fields else values.get(ANY_OBJECT.name, {})


def labelled_answer(fields: Sequence[dict[str, Any]], answer: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the label and the text of each value in an answer to a question with these fields.

    The text may have several lines. A value that has no field is labelled with its key.
    """
    declared = {field.name: field for field in _parse(fields)}
    texts = [
        (field_text.label_of(declared[key]) if key in declared else key, field_text.readable(value, declared.get(key)))
        for key, value in answer.items()
    ]
    return [(label, text) for label, text in texts if text]


def labelled_post(fields: Sequence[dict[str, Any]], data: QueryDict) -> list[tuple[str, str]]:
    """Return the same for what an `AnswerForm` posted, valid or not. Files are left out, and none is stored."""
    shown = _parse(fields) or [ANY_OBJECT]
    texts = [(field_text.label_of(field), field_text.readable(_posted(field, data), field)) for field in shown]
    return [(label, text) for label, text in texts if text]


def _posted(field: Field, data: QueryDict) -> Any:
    name = f"{AnswerForm.prefix}-{field.name}"
    if columns_of(field):
        posted = tables.TableInput(field).value_from_datadict(data, None, name)
        return posted.unreadable or [cells for row in posted.rows if (cells := _filled_cells(field, row))]
    if field.options or field.type == "boolean":
        options = field.options or [True, False]
        return [option for index, option in enumerate(options) if str(index) in data.getlist(name)]
    return None if field.takes_files else str(data.get(name, "")).replace("\r\n", "\n")


def _filled_cells(field: Field, row: tables.Row) -> dict[str, Any]:
    booleans = {column.name for column in columns_of(field) if column.type == "boolean"}
    words = {"true": True, "false": False}
    return {name: words.get(text, text) if name in booleans else text for name, text in row.items() if text}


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
        self.field, initial = field, field_text.editable(field, field.default)
        widget, help_text = _box(field, initial), f"{help_text} {_hint(field)}".strip()
        super().__init__(initial=initial, strip=field.type != "string", widget=widget, help_text=help_text, **kwargs)

    def clean(self, value: Any) -> Any:
        if value and self.field.type == "string":
            value = field_text.read(self.field, value)
        if not (text := super().clean(value)):
            empty = {"string": "", "array": [], "object": {}}.get(self.field.type)
            return None if self.field.default is None else empty
        try:
            return self.field.convert(field_text.read(self.field, text))
        except Invalid as error:
            raise ValidationError(f"This is {error.message.removeprefix('JSON is ')}.") from None
        except ValueError as error:
            raise ValidationError(f"This {error}.") from None


def _box(field: Field, initial: str) -> forms.Widget:
    if field.type in ("number", "integer"):
        return forms.NumberInput({"step": "any" if field.type == "number" else "1"})
    if field_text.is_one_line(field):
        return forms.Textarea({"rows": 1, "data-line": True})
    rows = min(max(sum(len(line) // 70 + 1 for line in initial.split("\n")), 3), 24)
    return forms.Textarea({"rows": rows, "class": "code" if field.type == "object" else False})


def _hint(field: Field) -> str:
    if field.items and is_read_by_line(field):
        return "True or false on each line." if field.items.type == "boolean" else "One number on each line."
    hints = {"array": "One item on each line, or a JSON list.", "object": 'A JSON object, such as {"key": "value"}.'}
    return hints.get(field.type, "")


def _parse(fields: Sequence[dict[str, Any]]) -> list[Field]:
    return [Field.model_validate(spec) for spec in fields]


def _form_field(actor: Actor, field: Field, cells_per_table: int) -> forms.Field:
    label = field_text.label_of(field)
    kwargs: dict[str, Any] = {"label": label, "help_text": field.description or "", "required": field.required}
    if columns_of(field):
        return tables.TableField(field, cells_per_table, **kwargs)
    if field.options and field.type == "array":
        return MultipleOptionField(field, **kwargs)
    if field.options or field.type == "boolean":
        return OptionField(field, **kwargs)
    if field.takes_files:
        return UploadField(actor, takes_several=field.type == "files", **kwargs)
    return TypedField(field, **kwargs)


def _numbered(options: list[Any]) -> list[tuple[str, str]]:
    return [(str(index), field_text.readable(option)) for index, option in enumerate(options)]
