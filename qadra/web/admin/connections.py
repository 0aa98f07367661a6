from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from qadra import connections
from qadra.core.models import Connection
from qadra.web.admin.tenants import SuperuserAdmin
from qadra.web.admin_site.fields import RolesField


class ConnectionForm(forms.ModelForm):
    url = forms.CharField(
        label="URL",
        widget=forms.TextInput({"class": "vLargeTextField", "autocomplete": "off", "spellcheck": "false"}),
        help_text="With its user and password, if any. It is stored encrypted, and never shown again.",
    )
    headers = forms.CharField(
        required=False,
        widget=forms.Textarea({"class": "vLargeTextField", "rows": 3, "autocomplete": "off", "spellcheck": "false"}),
        help_text="One “Name: value” on each line. They are stored encrypted, and never shown again.",
    )
    drop_headers = forms.BooleanField(label="Remove the stored headers", required=False)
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

    def clean_headers(self) -> dict[str, str]:
        lines = [line.partition(":") for line in self.cleaned_data["headers"].splitlines() if line.strip()]
        if not all(colon for _, colon, _ in lines):
            raise ValidationError("Each line must look like “Name: value”.")
        return {name.strip(): value.strip() for name, _, value in lines}


@admin.register(Connection)
class ConnectionAdmin(SuperuserAdmin):
    form = ConnectionForm
    list_display = ["name", "tenant", "kind", "address"]
    list_filter = ["tenant", "kind"]
    search_fields = ["name"]
    ordering = ["name"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return ["tenant", "name", "kind", "url", "headers", "roles", "only_tables"]
        return ["tenant", "name", "address", "kind", "url", "headers", "drop_headers", "roles", "only_tables"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["tenant", "name", "address"] if obj else []

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Connection | None) -> Connection:
        tenant, name = (existing.tenant, existing.name) if existing else (data["tenant"], data["name"])
        url, headers, kind, roles = data["url"], data["headers"], data["kind"], data["roles"]
        if existing and not url:
            url = connections.credentials(existing).url
        if existing and not (headers or data["drop_headers"]):
            headers = connections.credentials(existing).headers
        tables = [line.strip() for line in data["only_tables"].splitlines() if line.strip()]
        return connections.save(tenant, name, url, kind=kind, headers=headers, roles=roles, tables=tables)
