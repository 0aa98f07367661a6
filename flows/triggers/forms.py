import json
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.text import capfirst

from flows.triggers import signatures
from flows.triggers.mailbox.kind import IMAP, INBOX
from flows.triggers.models import Trigger
from flows.triggers.schemas import NewTrigger, foreign_fields
from qadra import connections
from qadra.core import jsonvalues
from qadra.core.actors import ADMIN, Actor
from qadra.core.errors import Invalid, QadraError
from qadra.web.stale_forms import VersionedForm


def _code(**attributes: str) -> forms.TextInput:
    return forms.TextInput({"class": "code", "spellcheck": "false", "autocomplete": "off", **attributes})


def _switch(label: str, off: str, on: str, help_text: str) -> forms.TypedChoiceField:
    """Return a choice of two. A script's form that leaves it out changes nothing."""
    choices = [("False", off), ("True", on)]
    return forms.TypedChoiceField(
        label=label, help_text=help_text, choices=choices, coerce="True".__eq__, required=False, empty_value=None
    )


class TriggerForm(VersionedForm, forms.Form):
    """The fields of one kind of trigger. The form only gathers them, and `editing` validates them."""

    name = forms.CharField()
    cron = forms.CharField(label="Schedule", widget=_code())
    timezone = forms.CharField(label="Time zone", initial="UTC", widget=forms.TextInput({"list": "zones"}))
    missed = forms.ChoiceField(
        label="Missed ticks", choices=[("latest", "Start the latest"), ("skip", "Skip them all")]
    )
    auth = forms.ChoiceField(
        label="Proof",
        choices=[(name, scheme.label) for name, scheme in signatures.SCHEMES.items()],
        help_text="The sender shows the secret itself, or signs each call with it.",
    )
    connection = forms.ChoiceField(help_text="One of the IMAP connections that you may use. An admin adds them.")
    folder = forms.CharField(initial=INBOX, widget=_code())
    poll_seconds = forms.IntegerField(label="Seconds between polls", initial=30)
    include_existing = _switch(
        "Mail that is there already",
        "Leave it",
        "Start the flow for each message",
        "A large folder would start many executions.",
    )
    run_as = forms.ChoiceField(label="Runs as", help_text="Only an admin may choose someone else.")
    input = forms.CharField(required=False, widget=forms.Textarea({"class": "code", "rows": 5, "spellcheck": "false"}))
    condition = forms.CharField(required=False, widget=_code())
    key = forms.CharField(required=False, widget=_code())
    delivery_id = forms.CharField(label="Delivery id", required=False, widget=_code())
    header = forms.CharField(required=False, widget=_code())
    secret = forms.CharField(required=False, widget=forms.PasswordInput({"autocomplete": "new-password"}))
    reply_seconds = forms.FloatField(label="Seconds to wait for the output", required=False)
    trusted_source = _switch(
        "What it brings in",
        "Is untrusted",
        "Is trusted",
        "The rules for approval can read this. Trust only what no outsider writes.",
    )

    def __init__(self, actor: Actor, kind: str, data: Any, trigger: Trigger | None = None) -> None:
        super().__init__(data, initial={"run_as": actor.name})
        left_out = foreign_fields(kind)
        if trigger:
            left_out.add("include_existing")
        if not actor.holds(ADMIN):
            left_out.add("trusted_source")
        self.fields = {name: field for name, field in self.fields.items() if name not in left_out}
        for name, field in self.fields.items():
            field.help_text = field.help_text or NewTrigger.model_fields[name].description or ""
        self.fields["input"].help_text = _INPUT_HELP[kind]
        names = {actor.name, trigger.run_as if trigger else None}
        if actor.holds(ADMIN):
            names.update(actor.tenant.members.values_list("user__username", flat=True))
        self.fields["run_as"].choices = [(name, name) for name in sorted(filter(None, names))]  # type: ignore[attr-defined]
        if kind == "mailbox":
            accounts = actor.tenant.connections.filter(kind=IMAP.name).order_by("name")
            usable = [(each.name, each.name) for each in accounts if connections.may_use(actor, each)]
            self.fields["connection"].choices = [("", "Choose one" if usable else "There is none yet"), *usable]  # type: ignore[attr-defined]
        if trigger:
            self.instance = trigger
            self.initial = {name: getattr(trigger, name) for name in self.fields.keys() - {"secret"}}
            self.initial["run_as"] = trigger.run_as or actor.name
            self.initial["connection"] = trigger.connection and trigger.connection.name
            self.initial["reply_seconds"] = f"{trigger.reply_seconds:g}"
            self.initial["trusted_source"] = str(trigger.trusted_source)
            if trigger.input is not None:
                self.initial["input"] = json.dumps(trigger.input, indent=2, ensure_ascii=False)
            if "secret" in self.fields:
                self.fields["secret"].help_text = "Leave this empty to keep the secret that it has."

    def clean_input(self) -> Any:
        try:
            return jsonvalues.loads(text) if (text := self.cleaned_data["input"]) else None
        except Invalid as error:
            raise ValidationError(capfirst(error.message)) from None

    def changes(self) -> dict[str, Any]:
        given = {name: value for name, value in self.cleaned_data.items() if value is not None or name == "input"}
        return {name: value for name, value in given.items() if value or name != "secret"}

    def clean_reply_seconds(self) -> float:
        return self.cleaned_data["reply_seconds"] or 0

    def add_service_error(self, error: QadraError) -> None:
        errors = error.details if isinstance(error.details, dict) else {}
        if not errors or not errors.keys() <= self.fields.keys():
            errors = {None: error.message}
        for name, message in errors.items():
            self.add_error(name, capfirst(message))


_INPUT_HELP = {
    "schedule": 'The flow\'s input, as a JSON object. Templates can read tick, as in {"day": "{{ tick[:10] }}"}.',
    "webhook": "The flow's input, as a JSON object. Templates can read body, headers, query and query_all, as in "
    '{"title": "{{ body.issue.title }}"}. By default, the body itself.',
    "mailbox": "The flow's input, as a JSON object. Templates can read from, subject, text, attachments and more, as "
    'in {"question": "{{ text }}"}. By default, all of them.',
}
