from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import update_session_auth_hash
from django.db.models import Q
from django.http import HttpRequest

from qadra.core import members
from qadra.core.actors import ADMIN, APPROVER, BUILT_IN_ROLES, OPERATOR, USER
from qadra.core.errors import Conflict
from qadra.core.models import Member
from qadra.web.admin_site.base import ServiceAdmin
from qadra.web.admin_site.fields import RolesField

ROLES = {
    USER: "user: runs flows, and sees their own executions",
    OPERATOR: "operator: edits flows and knowledge, and sees every execution",
    APPROVER: "approver: decides approvals",
    ADMIN: "admin: all of these, and members, tokens and agents",
}


class MemberForm(forms.ModelForm):
    built_in = forms.MultipleChoiceField(
        label="Roles", choices=ROLES, required=False, widget=forms.CheckboxSelectMultiple
    )
    own = RolesField(label="Other roles", help_text="Your own, such as finance, with commas between.")
    email = forms.EmailField(required=False, help_text="Where they are told that something waits for them.")
    new_password = forms.BooleanField(label="Give them a new password", required=False, help_text="It is shown once.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["email"] = self.instance.user.email if self.instance.user_id else ""
        roles = self.instance.roles or [USER]
        self.initial["built_in"] = [role for role in roles if role in BUILT_IN_ROLES]
        self.initial["own"] = [role for role in roles if role not in BUILT_IN_ROLES]


class NewMemberForm(MemberForm):
    username = forms.CharField(max_length=150, help_text="A password is made for them, and shown once.")
    exists = forms.BooleanField(
        label="Existing user",
        required=False,
        help_text="I mean the person who has this name already, in another tenant or before they were removed.",
    )


@admin.register(Member)
class MemberAdmin(ServiceAdmin):
    has_history = True
    change_roles = (ADMIN,)
    spans_tenants = True
    list_display = ["user", "tenant", "role_names", "last_signed_in"]
    list_select_related = ["user", "tenant"]
    search_fields = ["user__username"]
    ordering = ["user__username"]

    @admin.display(description="Roles")
    def role_names(self, member: Member) -> str:
        return ", ".join(member.roles)

    @admin.display(ordering="user__last_login")
    def last_signed_in(self, member: Member) -> Any:
        return member.user.last_login

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, form=MemberForm if obj else NewMemberForm, **kwargs)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj:
            return ["user", "tenant", "email", "built_in", "own", "new_password"]
        for_superusers = ["exists", "tenant"] if self.sees_every_tenant(request) else []
        return ["username", *for_superusers, "email", "built_in", "own"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["user", "tenant"] if obj else []

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Member | None) -> Member:
        actor, roles = self.actor(request), [*data["built_in"], *data["own"]]
        if member := existing:
            members.set_roles(actor, member, roles)
        else:
            tenant = data.get("tenant", actor.tenant)
            member = members.admit(actor, tenant, data["username"], roles, exists=data["exists"])
            if member.user.email and data["email"] not in ("", member.user.email):
                raise Conflict(
                    f'the email of "{member.user}" is {member.user.email}. If this is the same person, leave Email '
                    "empty, and change it afterwards on their page"
                )
        if data["email"] != member.user.email and (existing or data["email"]):
            members.require_credential_access(actor, member)  # another tenant's notices would go there too
            members.set_email(member.user, data["email"])
        if data["new_password"] if existing else not members.can_sign_in(member.user):
            members.require_credential_access(actor, member)
            password = members.set_password(member.user)
            if member.user == request.user:
                update_session_auth_hash(request, member.user)
            self.show_once(request, f"The password of {member.user}", password)
        return member

    def history_filter(self, row: Member) -> Q:
        """Add the changes to the member's user, such as a new password or email address."""
        return super().history_filter(row) | Q(kind="user", object_id=str(row.user_id))

    def delete_model(self, request: HttpRequest, obj: Member) -> None:
        members.remove(self.actor(request), obj)
