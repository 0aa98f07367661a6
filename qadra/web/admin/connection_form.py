"""The admin's form of a connection, which has a field for each option of each kind."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django import forms
from django.utils.html import escape

from qadra import connections
from qadra.connections import kinds, options
from qadra.connections.kinds import ConnectionKind
from qadra.connections.options import Option
from qadra.connections.schemas import ConnectionChanges, NewConnection, OAuthChanges
from qadra.core.encryption import UnreadableSecret
from qadra.core.errors import Invalid
from qadra.core.jsonvalues import clean_text
from qadra.core.schemas import parse
from qadra.web.admin_site.fields import VERBATIM, HeadersField, RolesField

OAUTH_FIELDS = [f"oauth_{name}" for name in OAuthChanges.model_fields]
_KEEP = " Leave this empty to keep what is stored."


def offered_kinds() -> list[ConnectionKind]:
    return sorted((kind for kind in kinds.every().values() if kind.name != kinds.MODEL), key=lambda kind: kind.label)


def _line(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, required=False, widget=forms.TextInput(VERBATIM), help_text=help_text)


class ConnectionForm(forms.ModelForm):
    """Gathers what `editing` takes. Each control's `data-kinds` tells the page's script for which kinds to show it."""

    kind = forms.ChoiceField(choices=lambda: [(kind.name, kind.label) for kind in offered_kinds()])
    url = forms.CharField(
        label="URL",
        widget=forms.TextInput(VERBATIM),
        help_text="With its user and password, if any. It is stored encrypted. Lists show its host, and hide any key.",
    )
    headers = HeadersField()
    drop_headers = forms.BooleanField(label="Remove the stored headers", required=False)
    not_secret = _line(
        "Not secret",
        "Names of headers and query parameters that hold no secret, with commas between, and “path” if the URL's path "
        "holds none. Everything else is redacted from replies.",
    )
    reviewed = forms.BooleanField(label="I have checked that these hold no secret", required=False)
    roles = RolesField(help_text="Who may use it, with commas between. Empty: everyone in the tenant.")
    only_tables = forms.CharField(
        required=False,
        widget=forms.Textarea({**VERBATIM, "rows": 3}),
        help_text="The only tables that may be used, one on each line. Empty: all.",
    )
    oauth_token_url = _line("Token URL", "Where the provider gives out tokens. Empty: no OAuth.")
    oauth_client_id = _line("Client id")
    oauth_client_secret = forms.CharField(
        label="Client secret",
        required=False,
        widget=forms.PasswordInput({**VERBATIM, "autocomplete": "new-password"}, render_value=True),  # what was typed
        help_text="It is stored encrypted, and never shown again.",
    )
    oauth_scope = _line("Scope", "The scopes to ask for, with spaces between.")
    oauth_authorize_url = _line(
        "Authorize URL", "Where a person gives consent, after you save and press Connect. Empty: client credentials."
    )

    class Media:
        js = ["qadra/connection-form.js"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "url" not in self.fields:  # it is only shown
            return
        if self.instance.secret:
            self._show_stored()
        else:
            self._offer_kinds()

    def full_clean(self) -> None:
        super().full_clean()
        for name in self.files.keys() & self.fields.keys() if self.errors else ():
            self.add_error(name, "Choose the file again: a browser does not keep it in a form that comes back.")

    def clean_not_secret(self) -> list[str] | None:
        """Return the names given, or None if they are as the form offered them."""
        is_changed = "not_secret" in self.data and "not_secret" in self.changed_data
        return self.cleaned_data["not_secret"].replace(",", " ").split() if is_changed else None

    def as_new(self) -> NewConnection:
        kind = kinds.named(self.cleaned_data["kind"])
        return parse(NewConnection, self._values(kind) | {"name": self.cleaned_data["name"], "kind": kind.name})

    def as_changes(self) -> ConnectionChanges:
        return parse(ConnectionChanges, self._values(kinds.of(self.instance)))

    def _offer_kinds(self) -> None:
        offered = offered_kinds()
        self.fields["name"].help_text = "Flows and tools know it by this name, which cannot be changed."
        self.fields["url"].widget.attrs["data-examples"] = json.dumps({each.name: each.example_url for each in offered})
        self._show_for(["headers", "not_secret"], (each for each in offered if each.speaks_http))
        self._show_for(["only_tables"], (each for each in offered if each.has_tables))
        self._show_for(OAUTH_FIELDS, (each for each in offered if each.takes_oauth))
        for kind in offered:
            self._show_for(option_fields(kind), [kind])

    def _show_for(self, names: Iterable[str], shown_for: Iterable[ConnectionKind]) -> None:
        marked = " ".join(kind.name for kind in shown_for)
        for name in names:
            self.fields[name].widget.attrs["data-kinds"] = marked

    def _show_stored(self) -> None:
        kind, stored = kinds.of(self.instance), self.instance.options or {}
        self.fields["url"].required = False
        self.fields["url"].help_text = "Empty: keep it. Another scheme, host or port drops the stored secrets."
        for name in self.fields.keys() & {"headers", "oauth_client_secret"}:
            self.fields[name].help_text += _KEEP
        self.initial["only_tables"] = "\n".join(self.instance.tables)
        for option in options.of(kind):
            if option.shape == "document" or not option.is_stored:
                self.fields[_field_name(kind, option)].help_text += _KEEP
            elif option.name in stored:
                self.initial[_field_name(kind, option)] = _shown(option, stored[option.name])
        with suppress(UnreadableSecret):
            self.initial["not_secret"] = ", ".join(connections.plain_names(self.instance))
            if oauth := connections.credentials(self.instance).oauth:
                shown = (name for name in OAUTH_FIELDS if name != "oauth_client_secret")
                self.initial.update({name: getattr(oauth, name.removeprefix("oauth_")) for name in shown})

    def _values(self, kind: ConnectionKind) -> dict[str, Any]:
        """Return what was given for this kind. A field that the page hid may still hold what was typed for another."""
        data = self.cleaned_data
        values = {name: data[name] for name in ("url", "roles", "rate", "trusted_source")}
        if kind.speaks_http and (data["headers"] or data.get("drop_headers")):
            values["headers"] = data["headers"]
        if kind.speaks_http and data["not_secret"] is not None:
            values["plain"] = data["not_secret"]
        if kind.has_tables:
            values["tables"] = _lines(data["only_tables"])
        if kind.takes_oauth:
            oauth = {name.removeprefix("oauth_"): data[name] for name in OAUTH_FIELDS}
            if not oauth["client_secret"]:
                del oauth["client_secret"]
            is_cleared = "oauth_token_url" in self.changed_data and not oauth["token_url"]
            values["oauth"] = oauth if any(oauth.values()) and not is_cleared else None
        return values | {"options": dict(self._options(kind))}

    def _options(self, kind: ConnectionKind) -> Iterable[tuple[str, Any]]:
        for option in options.of(kind):
            value = self.cleaned_data[name := _field_name(kind, option)]
            if option.shape == "document":
                if document := self._document(option, value, self.cleaned_data[f"{name}-url"]):
                    yield option.name, document
            elif option.shape == "switch":
                yield option.name, value
            elif name in self.changed_data and option.shape == "list":
                yield option.name, [option.read(each) for each in (value if option.choices else _lines(value))]
            elif name in self.changed_data:
                yield option.name, option.read(value) if value else None

    def _document(self, option: Option, upload: Any, url: str) -> str:
        if upload and url:
            raise Invalid(f"give “{option.label}” as a file or as a URL, and not both")
        if url and not options.is_url(url):
            raise Invalid(f"the URL of “{option.label}” must start with http:// or https://")
        return options.read_document(upload, clean_text(upload.name)) if upload else url


def option_fields(kind: ConnectionKind) -> dict[str, forms.Field]:
    """Return the fields of a kind's options. The kind's own model checks what is typed there."""
    fields: dict[str, forms.Field] = {}
    for option in options.of(kind):
        name, choices = _field_name(kind, option), [(str(each), str(each)) for each in option.choices]
        help_text = re.sub("`([^`]+)`", r"<code>\1</code>", escape(option.help))
        common: dict[str, Any] = {"label": option.label, "help_text": help_text, "required": False}
        if option.shape == "document":
            fields[name] = forms.FileField(**common)
            fields[f"{name}-url"] = _line("Or its URL")
            continue
        common["initial"] = _shown(option, option.default)
        if option.shape == "switch":
            fields[name] = forms.BooleanField(**common)
        elif option.shape == "list" and choices:
            fields[name] = forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **common)
        elif option.shape == "list":
            common["help_text"] += " One on each line."
            fields[name] = forms.CharField(widget=forms.Textarea({**VERBATIM, "rows": 3}), **common)
        elif choices:
            unset = [] if option.default in option.choices else [("", "")]
            fields[name] = forms.ChoiceField(choices=[*unset, *choices], **common)
        else:
            fields[name] = forms.CharField(widget=forms.TextInput(VERBATIM), **common)
    return fields


def _field_name(kind: ConnectionKind, option: Option) -> str:
    return f"{kind.name}-{option.name}"


def _shown(option: Option, value: Any) -> Any:
    if option.shape != "list":
        return value
    texts = [str(each) for each in value or ()]
    return texts if option.choices else "\n".join(texts)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
