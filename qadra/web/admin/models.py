"""The admin's page of a tenant's model connections, with its default model."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.html import format_html
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from qadra import connections
from qadra.connections import access, editing, kinds
from qadra.core.actors import ADMIN
from qadra.core.errors import QadraError
from qadra.core.jsonvalues import clean_text
from qadra.core.models import Connection, ModelConnection
from qadra.core.schemas import parse
from qadra.llm import resolution, setup
from qadra.llm.providers import PROVIDERS
from qadra.web.admin_site.base import ServiceAdmin
from qadra.web.admin_site.fields import VERBATIM, HeadersField, RolesField

_HOSTED = ", ".join(provider.label for provider in PROVIDERS.values() if provider.is_hosted)
_EXAMPLES = ", ".join(PROVIDERS[name].example_url for name in ("azure", "bedrock", "ollama"))


class ModelConnectionForm(forms.ModelForm):
    provider = forms.ChoiceField(choices=[(name, provider.label) for name, provider in PROVIDERS.items()])
    url = forms.CharField(
        label="URL",
        required=False,
        widget=forms.TextInput(VERBATIM),
        help_text=f"Not needed for {_HOSTED}. Others look like {_EXAMPLES}.",
    )
    key = forms.CharField(
        required=False,
        widget=forms.PasswordInput(
            {**VERBATIM, "autocomplete": "new-password"}, render_value=True
        ),  # only on a form that comes back
        help_text="It is stored encrypted, and never shown again.",
    )
    models = forms.CharField(
        required=False,
        widget=forms.Textarea({**VERBATIM, "rows": 3}),
        help_text="The models to offer, one on each line, as the provider names them. For Azure, the deployments.",
    )
    prices = forms.CharField(
        required=False,
        widget=forms.Textarea({**VERBATIM, "rows": 3}),
        help_text="US dollars for a million tokens in and out: “MODEL=2.50,10” on each line, or “2.50,10” for all. "
        "Empty: the list prices, where they are known.",
    )
    headers = HeadersField()
    drop_secrets = forms.BooleanField(label="Remove the stored key and headers", required=False)
    roles = RolesField(help_text="Who may name it in a flow, with commas between. Empty: everyone in the tenant.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.secret:
            self.fields["name"].help_text = "A node then names one of its models as NAME:MODEL."
            self.fields["models"].required = True
            return
        options = resolution.options_of(self.instance)
        prices = [f"{model}={price.input:.12g},{price.output:.12g}" for model, price in options.prices.items()]
        self.initial.update(provider=options.provider, models="\n".join(options.models), prices="\n".join(prices))
        self.fields["url"].help_text = "Empty: keep it. With another host or port, the key and headers are dropped."
        for name in ("key", "headers"):
            self.fields[name].help_text += " Leave this empty to keep what is stored."


@admin.register(ModelConnection)
class ModelConnectionAdmin(ServiceAdmin):
    has_history = True
    change_roles = (ADMIN,)
    form = ModelConnectionForm
    change_list_template = "admin/models.html"
    list_display = ["name", "provider_label", "address", "offered", "test_button"]
    ordering = ["name"]

    @admin.display(description="Provider")
    def provider_label(self, connection: Connection) -> str:
        return PROVIDERS[resolution.options_of(connection).provider].label

    @admin.display(description="Models")
    def offered(self, connection: Connection) -> str:
        return ", ".join(resolution.options_of(connection).models)

    @admin.display(description="")
    def test_button(self, connection: Connection) -> str:
        button = '<button class="button" form="test-model" name="model" value="{0}" aria-label="Test {0}">Test</button>'
        return format_html(button, connection.name)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Connection]:
        return super().get_queryset(request).filter(kind=kinds.MODEL)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request) and (obj is None or access.may_edit(self.actor(request), obj))

    has_delete_permission = has_change_permission

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            note = "The system administrator added this connection, and only they can change it."
            return [(None, {"fields": ["name", "provider_label", "address", "offered"], "description": note})]
        main = ["name", *["address"] * bool(obj), "provider", "url", "key", "models"]
        more = ["prices", "roles", "headers", *["drop_secrets"] * bool(obj)]
        return [(None, {"fields": main}), ("Prices, roles and headers", {"fields": more, "classes": ["collapse"]})]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["name", "address", "provider_label", "offered"] if obj else []

    def lock(self, request: HttpRequest, row: Any) -> None:
        access.locked_tenant(self.actor(request))

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Connection | None) -> Connection:
        actor, models = self.actor(request), data["models"].replace(",", "\n").splitlines()
        given = {name: data[name] for name in ("url", "key", "headers") if data[name] or data["drop_secrets"]}
        given |= {"provider": data["provider"], "roles": data["roles"], "models": list(filter(str.strip, models))}
        given["prices"] = setup.read_prices(data["prices"].splitlines())
        if existing:
            saved = setup.change(actor, existing.name, parse(setup.ModelConnectionChanges, given))
        else:
            saved = setup.add(actor, parse(setup.NewModelConnection, given | {"name": data["name"]}))
        for warning in connections.warnings(saved):
            self.message_user(request, f"{capfirst(warning)}.", messages.WARNING)
        return ModelConnection.objects.get(pk=saved.pk)

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        connection = Connection.objects.get(pk=context["object"].pk)  # whose dependents are those of any connection
        return super().render_delete_form(request, context | {"object": connection})

    def delete_model(self, request: HttpRequest, obj: Connection) -> None:
        editing.remove(self.actor(request), obj.name)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        actor = self.actor(request)
        context = {"tenant": actor.tenant, "choices": setup.choices(actor), "of_installation": settings.QADRA_MODEL}
        return super().changelist_view(request, context)

    def get_urls(self) -> Any:
        def posted(view: Any) -> Any:
            return self.admin_site.admin_view(require_POST(view))

        return [
            path("default/", posted(self.choose_default), name="core_modelconnection_default"),
            path("test/", posted(self.run_test), name="core_modelconnection_test"),
            *super().get_urls(),
        ]

    def choose_default(self, request: HttpRequest) -> HttpResponse:
        def choose() -> str:
            chosen = {name: request.POST.get(name) for name in ("default", "fallback")}
            setup.set_defaults(self.actor(request), parse(setup.DefaultModels, chosen))
            return "The default model is saved."

        return self._act(request, choose)

    def run_test(self, request: HttpRequest) -> HttpResponse:
        def test() -> str:
            result = setup.test(self.actor(request), clean_text(request.POST.get("model", "")))
            return f"The model {result.model} answered in {result.seconds:g} s: “{result.reply}”"

        return self._act(request, test)

    def _act(self, request: HttpRequest, action: Callable[[], str]) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        try:
            self.message_user(request, action(), messages.SUCCESS)
        except QadraError as error:
            self.message_user(request, f"{capfirst(error.message)}.", messages.ERROR)
        return redirect(reverse("admin:core_modelconnection_changelist"))
