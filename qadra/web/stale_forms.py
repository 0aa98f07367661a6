"""Refusing a form that was made from an older version of its record."""

import hashlib
from collections.abc import Collection
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django import forms
from django.db.models import Model
from django.utils.html import format_html
from django.utils.text import Truncator

from qadra.core.encryption import Ciphertext

VERSION_FIELD = "form_version"
_SECRETS = "-secrets"


class VersionedForm(forms.BaseForm):
    """A form that is refused if what it first showed has been changed since. Lock the record before reading it.

    The page holds a digest of each field's first value. A refused form comes back with what was typed, and with the
    new value in each field that was left alone, so that saving it again undoes nobody's change by accident.
    """

    instance: Any = None
    """The record, if it has secrets. The form shows none of them, but a change to one counts."""

    @property
    def version_input(self) -> str:
        return format_html('<input type="hidden" name="{}" value="{}">', VERSION_FIELD, urlencode(self._digests))

    def full_clean(self) -> None:
        opened = dict(parse_qsl(self.data.get(VERSION_FIELD, "")))
        changed = [name for name, digest in self._digests.items() if opened.get(name, digest) != digest]
        if not changed:
            return super().full_clean()
        fields = [name for name in changed if name != _SECRETS]
        self._take_new_values([name for name in fields if _digest(self[name].data) == opened[name]])
        super().full_clean()
        labels = ", ".join(str(self[name].label) if name in fields else "a secret" for name in changed)
        self.add_error(
            None,
            f"Nothing was saved, because this was changed after you opened the form: {labels}. "
            "What you typed is kept. Check the form, and save again.",
        )
        for name in fields:
            self.add_error(name, self._describe_change(name))
        for field in self.fields.values():
            if isinstance(field.widget, forms.PasswordInput):
                field.widget.render_value = True
        return None

    @cached_property
    def _digests(self) -> dict[str, str]:
        digests = {name: _digest(self._stored(name)) for name in self.fields}
        if isinstance(self.instance, Model):
            columns = [field.name for field in self.instance._meta.fields if isinstance(field, Ciphertext)]
            digests[_SECRETS] = _digest([getattr(self.instance, name) for name in columns])
        return digests

    def _stored(self, name: str) -> Any:
        return self.fields[name].prepare_value(self[name].initial)

    def _take_new_values(self, names: list[str]) -> None:
        data = self.data.copy()  # type: ignore[attr-defined]
        for name in names:
            data.setlist(self.add_prefix(name), _as_sent(self._stored(name)))
        self.data = data

    def _describe_change(self, name: str) -> str:
        stored = _as_sent(self._stored(name))
        now = Truncator(", ".join(stored)).chars(200)
        now = f"“{now}”" if now else "off" if self[name].widget_type == "checkbox" else "empty"
        is_replaced = _as_sent(self[name].data) != stored
        return f"Meanwhile this became {now}.{' Saving again replaces that with what is shown here.' * is_replaced}"


def _as_sent(value: Any) -> list[str]:
    """Return a field's value in one spelling, whether it comes from the record or from a browser."""
    if isinstance(value, bool):
        return ["on"] if value else []
    values = value if isinstance(value, Collection) and not isinstance(value, str) else [value]
    texts = (str(each).replace("\r\n", "\n").strip() for each in values if each is not None)
    return sorted(filter(None, texts))


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(_as_sent(value)).encode()).hexdigest()[:16]
