from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from qadra.core import members, tokens
from qadra.core.actors import ADMIN, Actor
from qadra.core.errors import Invalid
from qadra.core.models import Token
from qadra.web.admin_site.base import ServiceAdmin
from qadra.web.admin_site.fields import RolesField, badge


class TokenForm(forms.ModelForm):
    roles = RolesField(help_text="Limits the token to these, with commas between. Empty: all of the member's roles.")
    days = forms.IntegerField(label="Days until it expires", min_value=1, required=False, help_text="Empty: never.")


@admin.register(Token)
class TokenAdmin(ServiceAdmin):
    """A token is made and revoked, never changed or deleted, so the list is a record of all that were given out."""

    has_history = True
    tenant_path = "member__tenant"
    change_roles = (ADMIN,)
    spans_tenants = True
    form = TokenForm
    never = ("change", "delete")
    list_display = ["__str__", "name", "member", "limited_to", "expires_at", "status"]
    list_select_related = ["member__user", "member__tenant"]
    search_fields = ["prefix", "name", "member__user__username"]
    ordering = ["-created_at"]
    actions = ["revoke"]

    def limited_to(self, token: Token) -> str | None:
        return ", ".join(token.roles) or None

    @admin.display(description="Status")
    def status(self, token: Token) -> str:
        return badge(token.status)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        more = ["limited_to", "created_at", "expires_at", "revoked_at"] if obj else ["roles", "days"]
        return ["member", "name", *more]

    def get_field_queryset(self, db: str | None, db_field: Any, request: Any) -> Any:
        rows = super().get_field_queryset(db, db_field, request)
        return rows.select_related("user", "tenant").order_by("user__username")

    def save(self, request: HttpRequest, data: dict[str, Any], existing: None) -> Token:
        member = data["member"]
        members.require_credential_access(self.actor(request), member)
        if missing := [role for role in data["roles"] if not Actor.of(member).holds(role)]:
            raise Invalid(f'the member "{member.user}" does not hold the role {missing[0]}')
        token, secret = tokens.create(member, name=data["name"], roles=data["roles"], days=data["days"])
        self.show_once(request, f"The new token of {member.user}", secret)
        return token

    @admin.action(description="Revoke the selected tokens", permissions=["add"])
    def revoke(self, request: HttpRequest, selected: QuerySet[Token]) -> None:
        count = tokens.revoke(selected)
        self.message_user(request, f"Revoked {count} token{'' if count == 1 else 's'}.")
