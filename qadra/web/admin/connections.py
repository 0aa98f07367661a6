"""The admin's page of a tenant's connections, apart from its models."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.utils import flatten_fieldsets, unquote
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.html import format_html, format_html_join
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from qadra import connections
from qadra.connections import access, editing, kinds
from qadra.core.actors import ADMIN
from qadra.core.encryption import UnreadableSecret
from qadra.core.errors import Conflict, QadraError
from qadra.core.models import Connection
from qadra.web import oauth
from qadra.web.admin.connection_form import OAUTH_FIELDS, ConnectionForm, offered_kinds, option_fields
from qadra.web.admin_site.base import ServiceAdmin
from qadra.web.admin_site.fields import badge
from qadra.web.admin_site.site import actor_in, is_superuser

_DRAFT, _SAVED = "_connection_draft", "_saved_connection"
_SAVE_AND_TEST = "Save and test"


@admin.register(Connection)
class ConnectionAdmin(ServiceAdmin):
    has_history = True
    spans_tenants = True
    change_roles = (ADMIN,)
    form = ConnectionForm
    change_form_template = "admin/connection.html"
    change_list_template = "admin/connections.html"
    list_filter = ["tenant", "kind"]
    search_fields = ["name"]
    ordering = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Connection]:
        return super().get_queryset(request).exclude(kind=kinds.MODEL).select_related("tenant")

    def get_list_display(self, request: HttpRequest) -> Any:
        of_superuser = ["attention", "tenant"] * is_superuser(request)
        return ["name", *of_superuser, "kind_label", "address", "managed_by", "test_button"]

    def get_list_filter(self, request: HttpRequest) -> Any:
        return self.list_filter if is_superuser(request) else ["kind"]

    @admin.display(description="Warnings")
    def attention(self, connection: Connection) -> str:
        if not connections.warnings(connection):
            return ""
        return badge("needs review" if connection.plain is None else "see its page", "warning")

    @admin.display()
    def warnings(self, connection: Connection) -> str:
        return format_html_join("", "<div>{}.</div>", ([capfirst(text)] for text in connections.warnings(connection)))

    @admin.display(description="Kind", ordering="kind")
    def kind_label(self, connection: Connection) -> str:
        return kinds.of(connection).label

    @admin.display(description="Managed by")
    def managed_by(self, connection: Connection) -> str:
        return "The system administrator" if connection.is_trusted else "The tenant's admins"

    @admin.display(description="")
    def test_button(self, connection: Connection) -> str:
        if not kinds.of(connection).test:
            return ""
        button = '<button class="button" form="test-connection" formaction="{}" aria-label="Test {}">Test</button>'
        return format_html(button, reverse("admin:core_connection_test", args=[connection.pk]), connection.name)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        if not super().has_change_permission(request):
            return False
        return obj is None or access.may_edit(actor_in(request, obj.tenant), obj)

    has_delete_permission = has_change_permission

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            note = "The system administrator added this connection, and only they can change it."
            return [(None, {"fields": ["name", "kind_label", "address"], "description": note})]
        shown, tenant = _kinds_on_form(obj), ["tenant"] * is_superuser(request)
        if obj:
            warnings = ["warnings"] * bool(connections.warnings(obj))
            main = [*tenant, "name", "kind_label", "address", *warnings, "url"]
            secrecy = ["headers", "drop_headers", "not_secret", *["reviewed"] * (obj.plain is None)]
        else:
            main, secrecy = ["kind", *tenant, "name", "url"], ["headers", "not_secret"]
        main += [name for kind in shown for name in option_fields(kind)]
        main += ["only_tables"] * any(kind.has_tables for kind in shown)
        main += secrecy * any(kind.speaks_http for kind in shown)
        has_oauth = any(map(request.POST.get, OAUTH_FIELDS)) or (obj and _oauth_of(obj))
        client = {"fields": OAUTH_FIELDS, "classes": [] if has_oauth else ["collapse"]}
        return [
            (None, {"fields": main}),
            *[("OAuth 2", client)] * any(kind.takes_oauth for kind in shown),
            ("Use", {"fields": ["roles", "rate", "trusted_source"]}),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["tenant", "name", "kind_label", "address", "warnings"] if obj else []

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        """Return a form with only the fields of the page. Django would keep every field that a form declares."""
        wanted = flatten_fieldsets(self.get_fieldsets(request, obj))
        fields: dict[str, Any] = dict.fromkeys(ConnectionForm.declared_fields.keys() - wanted)
        for kind in _kinds_on_form(obj):
            fields |= {name: field for name, field in option_fields(kind).items() if name in wanted}
        return super().get_form(request, obj, change, form=type("ConnectionForm", (ConnectionForm,), fields), **kwargs)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Take only the kind from the query, so that no link can fill in where a typed secret goes."""
        return {"tenant": self.actor(request).tenant.pk, "kind": request.GET.get("kind", kinds.HTTP)}

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if connection := kwargs.get("obj"):
            context |= {"has_test": bool(kinds.of(connection).test), "oauth_panel": oauth.panel(request, connection)}
        return super().render_change_form(request, context | {"save_and_test": _SAVE_AND_TEST}, *args, **kwargs)

    def changeform_view(self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any) -> Any:
        """Prepare a connection before the transaction that saves it, and test it after: both may use the network."""
        if request.method == "POST":
            try:
                vars(request)[_DRAFT] = self._draft(request, object_id)
            except QadraError as error:
                vars(request)[_DRAFT] = error
        response = super().changeform_view(request, object_id, *args, **kwargs)
        if (saved := vars(request).get(_SAVED)) and request.POST.get("_continue") == _SAVE_AND_TEST:
            self._test(request, saved)
        return response

    def _draft(self, request: HttpRequest, object_id: str | None) -> editing.Draft | None:
        """Return the draft of a submitted form, or None if Django is going to refuse the form."""
        stored = self.get_object(request, unquote(object_id)) if object_id else None
        if (object_id and not stored) or not self.has_change_permission(request, stored):
            return None
        form = self.get_form(request, stored, change=bool(stored))(request.POST, request.FILES, instance=stored)
        if not form.is_valid():
            return None
        if stored:
            is_review = form.cleaned_data.get("reviewed", False)
            actor = actor_in(request, stored.tenant)
            return editing.draft_change(actor, stored.name, form.as_changes(), is_review=is_review)
        actor = actor_in(request, form.cleaned_data.get("tenant") or self.actor(request).tenant)
        return editing.draft_new(actor, form.as_new())

    def lock(self, request: HttpRequest, row: Any) -> None:
        access.locked_tenant(actor_in(request, row.tenant))

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Connection | None) -> Connection:
        draft = vars(request)[_DRAFT] or Conflict("someone else has just changed this connection; save it again")
        if isinstance(draft, QadraError):
            raise draft
        saved = vars(request)[_SAVED] = editing.commit(actor_in(request, draft.connection.tenant), draft)
        for warning in (*draft.notes, *connections.warnings(saved)):
            self.message_user(request, f"{capfirst(warning)}.", messages.WARNING)
        return saved

    def delete_model(self, request: HttpRequest, obj: Connection) -> None:
        editing.remove(actor_in(request, obj.tenant), obj.name)

    def get_urls(self) -> Any:
        view = self.admin_site.admin_view(require_POST(self.run_test))
        return [path("<uuid:id>/test/", view, name="core_connection_test"), *super().get_urls()]

    def run_test(self, request: HttpRequest, id: UUID) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        if (connection := self.get_queryset(request).filter(pk=id).first()) is None:
            raise Http404
        self._test(request, connection)
        if "from_list" in request.POST:
            return redirect("admin:core_connection_changelist")
        return redirect("admin:core_connection_change", id)

    def _test(self, request: HttpRequest, connection: Connection) -> None:
        try:
            result = editing.test(actor_in(request, connection.tenant), connection.name)
            self.message_user(request, f"“{connection}” works. {result.reply}", messages.SUCCESS)
        except QadraError as error:
            self.message_user(request, f"{capfirst(error.message).removesuffix('.')}.", messages.ERROR)


def _kinds_on_form(connection: Connection | None) -> list[kinds.ConnectionKind]:
    return [kinds.of(connection)] if connection else offered_kinds()


def _oauth_of(connection: Connection) -> object:
    with suppress(UnreadableSecret):
        return connections.credentials(connection).oauth
    return None
