"""The control for a `file` field. A browser forgets a chosen file when a form is refused, so it is stored at once."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.utils.html import format_html
from django.utils.safestring import SafeString

from qadra.core import storage
from qadra.core.actors import Actor
from qadra.core.errors import QadraError

KEPT = '<input type="hidden" name="kept-{}" value="{}"><p class="help">“{}” is attached, unless you choose another.</p>'


class UploadInput(forms.FileInput):
    kept: storage.StoredFile | None = None

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return files.get(name) or data.get(f"kept-{name}")

    def use_required_attribute(self, initial: Any) -> bool:
        return self.kept is None

    def render(self, name: str, *args: Any, **kwargs: Any) -> SafeString:
        control = super().render(name, *args, **kwargs)
        return control + format_html(KEPT, name, self.kept.id, self.kept.name) if self.kept else control


class UploadField(forms.Field):
    widget = UploadInput

    def __init__(self, actor: Actor, **common: Any) -> None:
        super().__init__(**common)
        self.actor = actor

    def clean(self, value: Any) -> str | None:
        if not super().clean(value):
            return None
        try:
            if isinstance(value, UploadedFile):
                file = storage.store(self.actor, value.name or "file", value)
            else:
                file = storage.readable(self.actor, value)
        except QadraError as error:
            raise ValidationError(error.message) from None
        self.widget.kept = file
        return str(file.id)
