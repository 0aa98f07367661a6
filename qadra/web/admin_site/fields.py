from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import format_html

from qadra.core.actors import check_roles
from qadra.core.errors import Invalid

VERBATIM = {"class": "vLargeTextField", "autocomplete": "off", "spellcheck": "false"}
"""The attributes of a wide control whose text a browser must neither remember nor send to a spelling service."""


class NamesField(forms.CharField):
    """A list of names, typed with commas or spaces between them."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.TextInput({"class": "vTextField"}), **options)

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return (value or "").replace(",", " ").split()


class RolesField(NamesField):
    def to_python(self, value: Any) -> Any:
        try:
            return check_roles(super().to_python(value))
        except Invalid as error:
            raise ValidationError(error.message) from None


class HeadersField(forms.CharField):
    """A connection's headers, one on each line."""

    def __init__(self) -> None:
        super().__init__(
            required=False,
            widget=forms.Textarea({**VERBATIM, "rows": 3}),
            help_text="One “Name: value” on each line. They are stored encrypted, and never shown again.",
        )

    def clean(self, value: Any) -> dict[str, str]:
        lines = [line.partition(":") for line in super().clean(value).splitlines() if line.strip()]
        if not all(colon for _, colon, _ in lines):
            raise ValidationError("Each line must look like “Name: value”.")
        return {name.strip(): value.strip() for name, _, value in lines}


def badge(text: str, tone: str | None = None) -> str:
    """Return a status badge for a list's column. The stylesheet knows most statuses as tones."""
    return format_html('<span class="badge {}">{}</span>', text if tone is None else tone, text)
