"""The control for a field's files. A browser forgets them when a form is refused, so they are stored at once."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from qadra.core import storage
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.core.file_references import MAX_FILES

KEPT = '<input type="hidden" name="kept-{}" value="{}">'


class UploadInput(forms.FileInput):
    kept: Sequence[storage.StoredFile] = ()

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Any]:
        chosen = files.getlist(name) if files else []
        return chosen or (data.getlist(f"kept-{name}") if data else [])

    def use_required_attribute(self, initial: Any) -> bool:
        return not self.kept

    def render(self, name: str, *args: Any, **kwargs: Any) -> SafeString:
        control = super().render(name, *args, **kwargs)
        if not self.kept:
            return control
        ids = format_html_join("", KEPT, ((name, file.id) for file in self.kept))
        names = ", ".join(f"“{file.name}”" for file in self.kept)
        state = "are attached, unless you choose others" if self.kept[1:] else "is attached, unless you choose another"
        return format_html('{}{}<p class="help">{} {}.</p>', control, ids, names, state)


class UploadField(forms.Field):
    widget = UploadInput

    def __init__(self, actor: Actor, *, takes_several: bool, **common: Any) -> None:
        super().__init__(**common)
        self.actor, self.takes_several = actor, takes_several
        self.widget.attrs["multiple"] = takes_several

    def clean(self, value: list[Any]) -> str | list[str] | None:
        if not super().clean(value):
            return None
        if len(value) > (most := MAX_FILES if self.takes_several else 1):
            raise ValidationError(f"Choose at most {most}.")
        try:
            self.widget.kept = [self._stored(each) for each in value]
        except QadraError as error:
            raise ValidationError(error.message) from None
        ids = [str(file.id) for file in self.widget.kept]
        return ids if self.takes_several else ids[0]

    def _stored(self, value: Any) -> storage.StoredFile:
        if isinstance(value, UploadedFile):
            return storage.store(self.actor, value.name or "file", value)
        return storage.readable(self.actor, value)
