"""Adding, changing and deleting triggers."""

import secrets
from typing import Any
from uuid import UUID

from django.utils import timezone

from flows.engine.creation import Snapshot
from flows.graph.fields import check_input
from flows.graph.templates import Expression, TemplateError, Text, Value
from flows.models import Flow
from flows.triggers import access, cron, firing
from flows.triggers.models import Trigger
from flows.triggers.schemas import ONLY_FOR, NewTrigger, TriggerChanges
from qadra.core import encryption, members
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, Invalid, NotFound

MAX_PER_FLOW = 100

_TEMPLATES = {"input": Value, "condition": Expression, "key": Text, "delivery_id": Text}
_READABLE = {"schedule": ("tick",), "webhook": ("body", "headers", "query")}


def create(actor: Actor, flow: Flow, data: NewTrigger) -> tuple[Trigger, str | None]:
    """Create a trigger. Return it with its secret, which only a webhook has."""
    actor.require(OPERATOR, to="manage triggers")
    secret = (data.secret or new_secret()) if data.kind == "webhook" else None
    _refuse_other_kind(data.kind, data)
    with firing.locked(flow.id):
        if flow.triggers.count() >= MAX_PER_FLOW:
            raise Conflict(f"a flow may have {MAX_PER_FLOW} triggers at most")
        trigger = Trigger(flow=flow)
        _save(actor, trigger, data.model_dump() | {"secret": secret})
    return trigger, secret


def update(actor: Actor, trigger: Trigger, data: TriggerChanges) -> Trigger:
    """Change a trigger. Any operator may pause one, but other changes need permission to act as its member."""
    actor.require(OPERATOR, to="manage triggers")
    _refuse_other_kind(trigger.kind, data)
    changes = data.model_dump(exclude_unset=True)
    with firing.locked(trigger.flow_id):
        trigger = access.trigger(actor, trigger.id)
        if changes == {"is_active": False}:
            trigger.is_active, trigger.next_tick = False, None
            trigger.save(update_fields=["is_active", "next_tick"])
        else:
            _save(actor, trigger, {"run_as": trigger.run_as} | changes)
    return trigger


def lock(actor: Actor, trigger_id: UUID) -> Trigger:
    """Return a trigger, which nobody else can change until the caller's transaction ends."""
    with firing.locked(access.trigger(actor, trigger_id).flow_id):
        return access.trigger(actor, trigger_id)


def renew_secret(actor: Actor, trigger: Trigger) -> tuple[Trigger, str]:
    secret = new_secret()
    return update(actor, trigger, TriggerChanges(secret=secret)), secret


def delete(actor: Actor, trigger: Trigger) -> None:
    """Delete a trigger, and keep the executions that it started."""
    with firing.locked(trigger.flow_id):
        access.trigger(actor, trigger.id).delete()


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def _save(actor: Actor, trigger: Trigger, fields: dict[str, Any]) -> None:
    if not (username := fields.pop("run_as") or actor.name):
        raise _field_error("run_as", "name the member that the trigger runs as")
    try:
        trigger.member = members.named(actor.tenant, username)
    except NotFound as error:
        raise _field_error("run_as", error.message) from None
    trigger.roles = access.roles_to_lend(actor, trigger.member)
    access.actor_for(trigger)
    if secret := fields.pop("secret", None):
        trigger.secret = encryption.encrypt(secret)
    timing = (trigger.cron, trigger.timezone, trigger.is_active)
    for name, value in fields.items():
        setattr(trigger, name, value)
    if trigger.flow.triggers.filter(name=trigger.name).exclude(pk=trigger.pk).exists():
        raise Conflict(f'"{trigger.flow}" has a trigger "{trigger}" already')
    _check_templates(trigger)
    if trigger.kind == "schedule":
        cron.check(trigger.cron, trigger.timezone)
        _check_scheduled_input(trigger)
        # A tick that is due survives an edit that leaves the timing alone.
        if timing != (trigger.cron, trigger.timezone, trigger.is_active):
            upcoming = cron.ticks(trigger.cron, trigger.timezone, after=timezone.now())
            trigger.next_tick = next(upcoming) if trigger.is_active else None
    trigger.saved_at = timezone.now()
    trigger.save()


def _refuse_other_kind(kind: str, data: TriggerChanges) -> None:
    for other, names in ONLY_FOR.items():
        if other != kind and (stray := sorted(data.model_fields_set.intersection(names))):
            raise _field_error(stray[0], f'"{stray[0]}" is for a {other}, and this is a {kind}')


def _check_templates(trigger: Trigger) -> None:
    readable = _READABLE[trigger.kind]
    for field, template in _TEMPLATES.items():
        try:
            names = template(source).names if (source := getattr(trigger, field)) else frozenset()
        except TemplateError as error:
            raise _field_error(field, f'"{field}": {error.message}') from None
        if unknown := sorted(names.difference(readable)):
            message = f'"{field}" reads "{unknown[0]}", but a {trigger.kind} has only {", ".join(readable)}'
            raise _field_error(field, message)


def _check_scheduled_input(trigger: Trigger) -> None:
    """Catch a schedule's bad input early. For a draft, or an input with templates, that must wait for the tick."""
    flow, input = trigger.flow, trigger.input or {}
    try:
        graph = Snapshot(name=flow.name, flow_data=flow.flow_data).graph
    except Invalid:
        return
    try:
        if Value(input).is_literal:
            check_input(graph.inputs, input)
    except Invalid as error:
        raise _field_error("input", f"the input does not fit the flow: {error.message}") from None


def _field_error(field: str, message: str) -> Invalid:
    return Invalid(message, details={field: message})
