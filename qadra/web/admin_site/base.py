"""The base of every page of the admin."""

from operator import attrgetter
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.text import capfirst

from qadra.core import dependents
from qadra.core.actors import ADMIN, Actor
from qadra.core.errors import QadraError
from qadra.core.models import AuditEntry
from qadra.web import pages
from qadra.web.admin_site import history, times
from qadra.web.admin_site.site import actor_of, is_superuser
from qadra.web.stale_forms import VersionedForm
from qadra.web.submissions import SecretPage, once

_IS_SAVING, _SAVE_ERROR, _SECRET = "_is_saving", "_save_error", "_secret"


class TenantScopedAdmin(admin.ModelAdmin):
    """Shows a member their own tenant's rows, as far as their roles allow.

    Override `save_model` and `delete_model` to call a service with `self.actor(request)`. A QadraError from saving is
    shown on the form, with what was typed; one from an action or a deletion is shown as a message.
    """

    tenant_path = "tenant"
    """The lookup from a row to its tenant."""
    view_roles: tuple[str, ...] = (ADMIN,)
    change_roles: tuple[str, ...] = ()
    """Who may add, change and delete. With none, the page is read-only."""
    never: tuple[str, ...] = ()
    """Which of "add", "change" and "delete" nobody may do here."""
    spans_tenants = False
    """Whether a superuser manages these rows for every tenant, whatever their own roles."""
    has_history = False
    """Whether the audit log records these rows. Those that nobody edits have no History page."""

    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def actor(self, request: HttpRequest) -> Actor:
        return actor_of(request)

    def sees_every_tenant(self, request: HttpRequest) -> bool:
        return self.spans_tenants and is_superuser(request)

    def holds(self, request: HttpRequest, *roles: str) -> bool:
        if not (roles and self.admin_site.has_permission(request)):
            return False
        return self.sees_every_tenant(request) or self.actor(request).holds(*roles)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.holds(request, *self.view_roles, *self.change_roles)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return "add" not in self.never and self.holds(request, *self.change_roles)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "change" not in self.never and self.holds(request, *self.change_roles)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "delete" not in self.never and self.holds(request, *self.change_roles)

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        rows = super().get_queryset(request)
        if self.sees_every_tenant(request):
            return rows
        return rows.filter(**{self.tenant_path: self.actor(request).tenant.pk})

    def get_field_queryset(self, db: str | None, db_field: Any, request: Any) -> Any:
        """Return a relation's choices in this tenant. A model with no known path to a tenant fails, offering none."""
        related = db_field.related_model
        rows = related._default_manager.using(db)
        if self.sees_every_tenant(request):
            return rows
        path = {"auth.User": "memberships__tenant", "core.Tenant": "pk"}.get(related._meta.label, "tenant")
        return rows.filter(**{path: self.actor(request).tenant.pk})

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Allow only the listed filters and ids. Django allows any column, so `?state__contains=` would leak one."""
        listed = [item[0] if isinstance(item, tuple | list) else item for item in self.list_filter]
        names = [getattr(item, "parameter_name", item) for item in (*listed, self.date_hierarchy) if item]
        is_listed = any(lookup.startswith(f"{name}__") or lookup == name for name in names)
        return (is_listed or lookup.endswith("__id__exact")) and super().lookup_allowed(lookup, value, request)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        """Remove bulk deletion, which would bypass `delete_model`, and so the services."""
        return {name: action for name, action in super().get_actions(request).items() if name != "delete_selected"}

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """List nothing. Django would list and check each row that cascades: too many, and some are hidden."""
        return [], {}, set(), []

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        times.show_in_list(changelist)
        return changelist

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        return super().render_delete_form(request, context | {"dependents": dependents.of(context["object"])})

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        times.show_in_form(self.model, context["adminform"])
        return super().render_change_form(request, context | {"has_history": self.has_history}, *args, **kwargs)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        """Show a row's entries in the audit log, which has the changes made by every route."""
        if not self.has_history:
            return self.change_view(request, object_id)
        response: Any = super().history_view(request, object_id)  # checks that the row exists and may be seen
        if response.status_code == 200:
            row = response.context_data["object"]
            tenant = attrgetter(self.tenant_path.replace("__", "."))(row)
            entries = AuditEntry.objects.filter(self.history_filter(row), tenant=tenant).order_by("-created_at")
            page = Paginator(entries, self.list_per_page).get_page(request.GET.get("p"))
            rows = [(entry, self.describe_changes(row, entry)) for entry in page]
            earlier = () if page.has_next() else history.earlier_entries(row)
            response.context_data.update(page=page, rows=rows, earlier=earlier)
        return response

    def history_filter(self, row: Any) -> Q:
        """Return the condition for the audit log's entries that make up a row's history."""
        return Q(object_id=str(row.pk))

    def describe_changes(self, row: Any, entry: AuditEntry) -> str:
        return history.describe_changes(entry)

    def log_addition(self, *args: Any, **kwargs: Any) -> Any:
        """Write nothing to Django's own log, since the audit log has the change."""

    log_change = log_deletions = log_addition

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if self.tenant_path == "tenant" and getattr(obj, "tenant_id", None) is None:
            obj.tenant = self.actor(request).tenant
        super().save_model(request, obj, form, change)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        """Return a row. One that is being saved is locked first, so that it stays as the form's version finds it."""
        row = super().get_object(request, object_id, from_field)
        if row is None or not vars(request).get(_IS_SAVING):
            return row
        self.lock(request, row)
        return super().get_object(request, object_id, from_field)

    def lock(self, request: HttpRequest, row: Any) -> None:
        """Keep others from changing a row. Override this if the row's service takes another lock first."""
        list(self.model._base_manager.select_for_update(no_key=True).filter(pk=row.pk).values_list("pk"))

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if obj is not None:
            form = type(form.__name__, (form, VersionedForm), {})
        if (message := vars(request).get(_SAVE_ERROR)) is None:
            return form

        def clean(self: forms.BaseForm) -> None:
            raise ValidationError(capfirst(message))

        return type(form.__name__, (form,), {"clean": clean})

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        vars(request)[_IS_SAVING] = request.method == "POST"
        try:
            return once(self._handle_form)(request, *args, **kwargs)
        except QadraError as error:
            if request.method != "POST":
                return pages.error_page(request, error)
            # The save has been rolled back. Handled again, the form fails with the service's message.
            vars(request).update({_SAVE_ERROR: error.message, _SECRET: None})
            return once(self._handle_form)(request, *args, **kwargs)

    def _handle_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().changeform_view(request, *args, **kwargs)
        if secret := vars(request).pop(_SECRET, None):
            context = {**self.admin_site.each_context(request), "opts": self.opts, **secret}
            return SecretPage(request, "admin/secret.html", context)
        return response

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return once(super().delete_view)(request, *args, **kwargs)
        except QadraError as error:
            return self._show_error(request, error)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        try:
            title = capfirst(str(self.opts.verbose_name_plural))
            return super().changelist_view(request, {"title": title, **(extra_context or {})})
        except QadraError as error:
            return self._show_error(request, error)

    def _show_error(self, request: HttpRequest, error: QadraError) -> HttpResponse:
        if request.method != "POST":
            return pages.error_page(request, error)
        self.message_user(request, error.message, messages.ERROR)
        return HttpResponseRedirect(request.get_full_path())


class ServiceAdmin(TenantScopedAdmin):
    """An admin page for rows that a service creates and changes. The form only gathers the service's arguments."""

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Any) -> Any:
        """Call the service, and return the saved row. `existing` is None for a new one."""
        raise NotImplementedError

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        edited = super().save_form(request, form, change)
        return self.save(request, form.cleaned_data, self.get_queryset(request).get(pk=edited.pk) if change else None)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        """Do nothing, since `save` has already stored the row."""

    def show_once(self, request: HttpRequest, title: str, secret: str) -> None:
        """Show a secret on a page of its own, after `save`."""
        vars(request)[_SECRET] = {"title": title, "secret": secret}
