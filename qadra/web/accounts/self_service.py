"""What members do for themselves: their tokens, and the tenant that they act in."""

from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from qadra.core import members, tokens
from qadra.core.actors import Actor
from qadra.core.errors import NotFound
from qadra.web.accounts import sessions
from qadra.web.pages import page
from qadra.web.submissions import SecretPage, once

DEFAULT_DAYS = 30


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, label="What it is for")
    days = forms.IntegerField()
    roles = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple, label="Roles that it can use")

    def __init__(self, actor: Actor, data: Any) -> None:
        max_days = settings.QADRA_TOKEN_DAYS
        super().__init__(data, initial={"days": min(DEFAULT_DAYS, max_days), "roles": sorted(actor.roles)})
        self.fields["days"] = forms.IntegerField(min_value=1, max_value=max_days, label="Days until it expires")
        self.fields["roles"].choices = [(role, role) for role in sorted(actor.roles)]  # type: ignore[attr-defined]


@never_cache
@page
@once
def own_tokens(request: HttpRequest, actor: Actor) -> HttpResponse:
    """List and create the member's tokens. This needs a session, so a token cannot outlive itself by making another."""
    form, secret = TokenForm(actor, request.POST or None), None
    if form.is_valid():
        _, secret = tokens.create(members.named(actor.tenant, actor.name or ""), **form.cleaned_data)
        form = TokenForm(actor, None)
    context = {"form": form, "secret": secret, "tokens": tokens.owned_by(actor).order_by("-created_at")[:200]}
    if secret:
        return SecretPage(request, "account/tokens.html", context)
    return render(request, "account/tokens.html", context, status=400 if form.errors else 200)


@require_POST
@page
def revoke_token(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    if not (token := tokens.owned_by(actor).filter(pk=id)).exists():
        raise NotFound("there is no such token")
    tokens.revoke(token)
    messages.success(request, "The token is revoked.")
    return redirect("tokens")


@require_POST
@page
def switch_tenant(request: HttpRequest, actor: Actor) -> HttpResponse:
    tenant = sessions.switch(actor, request.session, request.POST.get("tenant", ""))
    if request.get_preferred_type(["text/html", "application/json"]) == "application/json":
        return JsonResponse({"tenant": tenant.name})  # for a page that stays open
    messages.success(request, f"You are now in {tenant}.")
    return redirect("/")
