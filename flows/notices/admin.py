from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from flows.notices import channels, webhooks
from flows.notices.models import Delivery, DeliveryStatus, Hook, Topic, default_topics
from flows.notices.schemas import HookChanges, NewHook
from qadra.core.actors import ADMIN
from qadra.core.errors import QadraError
from qadra.core.schemas import parse
from qadra.web.admin_site.base import ServiceAdmin, TenantScopedAdmin
from qadra.web.admin_site.fields import badge


class HookForm(forms.ModelForm):
    address = forms.CharField(
        label="URL",
        widget=forms.TextInput({"class": "vLargeTextField", "autocomplete": "off", "spellcheck": "false"}),
        help_text="It is stored encrypted, and never shown again.",
    )
    on = forms.MultipleChoiceField(
        label="Told when",
        choices=Topic.choices,
        initial=default_topics,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one."},
        help_text="A failure comes with its cause, unless that is private or the role is not operator or admin.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.url:
            self.fields["address"].required = False
            self.fields["address"].help_text += " Leave this empty to keep what is stored."


@admin.register(Hook)
class HookAdmin(ServiceAdmin):
    has_history = True
    change_roles = (ADMIN,)
    form = HookForm
    list_display = ["name", "host", "told_of", "role", "with_text"]
    ordering = ["name"]
    actions = ["send_test"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["name", *(["host"] if obj else []), "address", "format", "on", "role", "with_text"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["name", "host"] if obj else []

    def told_of(self, hook: Hook) -> str:
        return ", ".join(hook.on)

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Hook | None) -> Hook:
        actor, fields = self.actor(request), dict(data)
        if url := fields.pop("address"):
            fields["url"] = url
        if existing:
            return webhooks.update(actor, existing.id, parse(HookChanges, fields))
        added = webhooks.add(actor, parse(NewHook, fields))
        self.show_once(request, f"The signing secret of {added.name}", added.signing_secret)
        return webhooks.hook(actor, added.id)

    def delete_model(self, request: HttpRequest, obj: Hook) -> None:
        webhooks.remove(self.actor(request), obj.id)

    @admin.action(description="Send a test to the selected webhooks", permissions=["change"])
    def send_test(self, request: HttpRequest, selected: QuerySet[Hook]) -> None:
        for hook in selected:
            try:
                channels.post_test(hook)
                self.message_user(request, f"“{hook}” took the test.")
            except QadraError as error:
                self.message_user(request, f"“{hook}” failed: {error.message}.", messages.ERROR)


@admin.register(Delivery)
class DeliveryAdmin(TenantScopedAdmin):
    tenant_path = "notice__tenant"
    list_display = ["created_at", "event", "about", "channel", "recipient", "status_badge", "attempts", "error"]
    list_select_related = ["notice", "hook", "user"]
    list_filter = ["status", "notice__event"]
    ordering = ["-created_at"]
    fields = ("created_at", "event", "about", "channel", "recipient", "status_badge", "attempts", "error", "due")
    readonly_fields = fields

    def event(self, delivery: Delivery) -> str:
        return f"{delivery.notice.event}, in a digest" if delivery.digest_id else delivery.notice.event

    def about(self, delivery: Delivery) -> str:
        return delivery.notice.title

    @admin.display(description="Status")
    def status_badge(self, delivery: Delivery) -> str:
        return badge(delivery.status, "success" if delivery.status == DeliveryStatus.SENT else delivery.status)
