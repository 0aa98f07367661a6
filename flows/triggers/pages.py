"""The pages on which operators manage a flow's triggers."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID
from zoneinfo import ZoneInfo

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from flows.models import Flow
from flows.services import access as flows_access
from flows.triggers import access, cron, editing, presenters, signatures
from flows.triggers.forms import TriggerForm
from flows.triggers.models import Trigger
from flows.triggers.schemas import NewTrigger, TriggerChanges, TriggerResponse
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import QadraError
from qadra.core.schemas import parse
from qadra.web.pages import page
from qadra.web.submissions import SecretPage, once

FIRINGS_SHOWN = 20


@dataclass(frozen=True)
class TriggerCard:
    row: Trigger
    trigger: TriggerResponse

    @property
    def schedule(self) -> str:
        return cron.describe(self.row.cron)

    @property
    def next_ticks(self) -> list[str]:
        return [self._local(tick) for tick in self.trigger.next_ticks or ()]

    @property
    def header(self) -> str:
        return signatures.header_of(self.row)

    @property
    def scheme(self) -> signatures.Scheme:
        return signatures.SCHEMES[self.row.auth]

    @property
    def is_trusted(self) -> bool:
        return self.row.trusted_source or bool(self.row.connection and self.row.connection.trusted_source)

    def _local(self, moment: datetime) -> str:
        local = moment.astimezone(ZoneInfo(self.row.timezone))
        return f"{local:%a %d %b %Y, %H:%M}{f':{local:%S}' if local.second else ''} {local:%Z}"


@never_cache
@page
def trigger_list(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    flow = flows_access.flow(actor, id)
    rows = list(access.triggers(actor).filter(flow=flow).order_by("name"))
    cards = list(map(TriggerCard, rows, presenters.triggers(actor, rows, origin=request.build_absolute_uri("/"))))
    return render(request, "triggers/list.html", {"flow": flow, "cards": cards})


@never_cache
@page
@once
def add(request: HttpRequest, actor: Actor, id: UUID, kind: str) -> HttpResponse:
    flow = flows_access.flow(actor, id)
    actor.require(OPERATOR, to="manage triggers")
    form = TriggerForm(actor, kind, request.POST or None)
    if form.is_valid():
        try:
            trigger, secret = editing.create(actor, flow, parse(NewTrigger, form.changes() | {"kind": kind}))
        except QadraError as error:
            form.add_service_error(error)
        else:
            if secret and not (signatures.SCHEMES[trigger.auth].is_providers and form.cleaned_data["secret"]):
                return _secret_page(request, actor, trigger, secret)
            return _to_list(request, trigger, "Added")
    return _form_page(request, flow, kind, form)


@never_cache
@page
@once
def edit(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    trigger = editing.lock(actor, id) if request.method == "POST" else access.trigger(actor, id)
    form = TriggerForm(actor, trigger.kind, request.POST or None, trigger)
    if form.is_valid():
        try:
            saved = editing.update(actor, trigger, parse(TriggerChanges, form.changes()))
        except QadraError as error:
            form.add_service_error(error)
        else:
            if trigger.trusted_source and not (saved.trusted_source or "trusted_source" in form.fields):
                messages.warning(request, "What it brings in is untrusted again, until an admin trusts it anew.")
            return _to_list(request, saved, "Saved")
    firings = presenters.firings(actor, list(trigger.firings.order_by("-created_at")[:FIRINGS_SHOWN]))
    return _form_page(request, trigger.flow, trigger.kind, form, trigger=trigger, firings=firings)


@require_POST
@page
def switch(request: HttpRequest, actor: Actor, id: UUID, is_active: bool) -> HttpResponse:
    trigger = editing.update(actor, access.trigger(actor, id), TriggerChanges(is_active=is_active))
    return _to_list(request, trigger, "Resumed" if is_active else "Paused")


@require_POST
@page
@once
def renew_secret(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    return _secret_page(request, actor, *editing.renew_secret(actor, access.trigger(actor, id)))


@require_POST
@page
def delete(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    editing.delete(actor, trigger := access.trigger(actor, id))
    return _to_list(request, trigger, "Deleted")


def _form_page(request: HttpRequest, flow: Flow, kind: str, form: TriggerForm, **more: object) -> HttpResponse:
    context = {"flow": flow, "kind": kind, "form": form, "zones": cron.zones() if kind == "schedule" else (), **more}
    return render(request, "triggers/form.html", context, status=400 if form.errors else 200)


def _secret_page(request: HttpRequest, actor: Actor, trigger: Trigger, secret: str) -> HttpResponse:
    response = presenters.trigger(actor, trigger, origin=request.build_absolute_uri("/"), secret=secret)
    return SecretPage(request, "triggers/secret.html", {"flow": trigger.flow, "card": TriggerCard(trigger, response)})


def _to_list(request: HttpRequest, trigger: Trigger, done: str) -> HttpResponse:
    messages.success(request, f"{done} “{trigger}”.")
    return redirect("flow-triggers", trigger.flow_id)
