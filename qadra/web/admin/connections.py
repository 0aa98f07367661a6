from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.text import capfirst

from qadra import connections
from qadra.connections import kinds
from qadra.core.encryption import UnreadableSecret
from qadra.core.models import Connection
from qadra.web.admin.tenants import SuperuserAdmin
from qadra.web.admin_site.fields import HeadersField, RolesField, badge


class ConnectionForm(forms.ModelForm):
    kind = forms.ChoiceField(
        choices=lambda: [(kind.name, kind.label) for kind in kinds.every().values() if kind.name != kinds.MODEL]
    )
    url = forms.CharField(
        label="URL",
        widget=forms.TextInput({"class": "vLargeTextField", "autocomplete": "off", "spellcheck": "false"}),
        help_text="With its user and password, if any. It is stored encrypted. Lists show its host, and hide any key.",
    )
    headers = HeadersField()
    drop_headers = forms.BooleanField(label="Remove the stored headers", required=False)
    not_secret = forms.CharField(
        required=False,
        widget=forms.TextInput({"class": "vLargeTextField"}),
        help_text="Names of headers and query parameters that hold no secret, with commas between, and “path” if the "
        "URL's path holds none. Everything else is redacted from replies.",
    )
    reviewed = forms.BooleanField(label="I have checked that these hold no secret", required=False)
    roles = RolesField(help_text="Who may use it, with commas between. Empty: everyone in the tenant.")
    only_tables = forms.CharField(
        required=False,
        widget=forms.Textarea({"class": "vLargeTextField", "rows": 3}),
        help_text="For a database: the only tables that may be read, one on each line. Empty: all.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["only_tables"] = "\n".join(self.instance.tables)
        if self.instance.secret:
            self.fields["url"].required = False
            for name in ("url", "headers"):
                self.fields[name].help_text += " Leave this empty to keep what is stored."
            with suppress(UnreadableSecret):
                self.initial["not_secret"] = ", ".join(connections.plain_names(self.instance))

    def clean_not_secret(self) -> list[str] | None:
        """Return the names given, or None if they are as the form offered them."""
        is_changed = "not_secret" in self.data and "not_secret" in self.changed_data
        return self.cleaned_data["not_secret"].replace(",", " ").split() if is_changed else None


@admin.register(Connection)
class ConnectionAdmin(SuperuserAdmin):
    has_history = True
    form = ConnectionForm
    list_display = ["name", "attention", "tenant", "kind", "address"]
    list_filter = ["tenant", "kind"]
    search_fields = ["name"]
    ordering = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Connection]:
        return super().get_queryset(request).exclude(kind=kinds.MODEL)

    @admin.display(description="Warnings")
    def attention(self, connection: Connection) -> str:
        if not connections.warnings(connection):
            return ""
        return badge("needs review" if connection.plain is None else "see its page", "warning")

    @admin.display()
    def warnings(self, connection: Connection) -> str:
        return format_html_join("", "<div>{}.</div>", ([capfirst(text)] for text in connections.warnings(connection)))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return ["tenant", "name", "kind", "url", "headers", "not_secret", "roles", "only_tables"]
        secrecy = ["not_secret", *["reviewed"] * (obj.plain is None)]
        shown = ["tenant", "name", "address", *["warnings"] * bool(connections.warnings(obj))]
        return [*shown, "kind", "url", "headers", "drop_headers", *secrecy, "roles", "only_tables"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["tenant", "name", "address", "warnings"] if obj else []

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Connection | None) -> Connection:
        tenant, name = (existing.tenant, existing.name) if existing else (data["tenant"], data["name"])
        url, headers, kind, roles = data["url"], data["headers"], data["kind"], data["roles"]
        if existing and not url:
            url = connections.credentials(existing).url
        if existing and not (headers or data["drop_headers"]):
            headers = connections.credentials(existing).headers
        plain = _plain(data, existing, connections.Credentials(url=url, headers=headers))
        tables = [line.strip() for line in data["only_tables"].splitlines() if line.strip()]
        saved = connections.save(tenant, name, url, kind=kind, headers=headers, plain=plain, roles=roles, tables=tables)
        for warning in connections.warnings(saved):
            self.message_user(request, f"{capfirst(warning)}.", messages.WARNING)
        return saved


def _plain(data: dict[str, Any], existing: Connection | None, given: connections.Credentials) -> list[str] | None:
    """Return the parts to declare plain. Changing only the roles or tables of a connection is no review of it."""
    if data["not_secret"] is not None or existing is None:
        return data["not_secret"] or []
    if existing.plain is None and not (data["reviewed"] or data["url"] or data["headers"]):
        return None
    # Names that were only guessed to be plain do not carry over to new credentials unless someone has checked them.
    offered = connections.plain_names(existing) if existing.plain is not None or data["reviewed"] else []
    return [name for name in offered if name.lower() in map(str.lower, given.part_names())]
