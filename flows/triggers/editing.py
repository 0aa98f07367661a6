"""Adding, changing and deleting triggers."""

from copy import copy
from typing import Any
from uuid import UUID

from django.utils import timezone

from flows.engine.creation import Snapshot
from flows.graph.fields import check_input
from flows.graph.templates import Expression, TemplateError, Text, Value
from flows.models import Flow
from flows.triggers import access, cron, firing, signatures
from flows.triggers.mailbox import polling
from flows.triggers.mailbox.kind import IMAP, INBOX
from flows.triggers.models import Trigger
from flows.triggers.schemas import FIELDS_OF, NewTrigger, TriggerChanges, foreign_fields
from qadra import connections
from qadra.core import encryption, members
from qadra.core.actors import ADMIN, OPERATOR, Actor
from qadra.core.errors import Conflict, Forbidden, Invalid, NotFound
from qadra.core.models import Connection

MAX_PER_FLOW = 100

_TEMPLATES = {"input": Value, "condition": Expression, "key": Text, "delivery_id": Text}
_READABLE = {
    "schedule": ("tick",),
    "webhook": ("body", "body_all", "headers", "query", "query_all"),
    "mailbox": polling.NAMES,
}
_WHAT_IS_TRUSTED = ("connection_id", "folder", "auth", "header", "secret", "condition", "input")
"""The columns that decide who can send data to a trigger, and which of it reaches the flow."""


def create(actor: Actor, flow: Flow, data: NewTrigger) -> tuple[Trigger, str | None]:
    """Create a trigger. Return it with its secret, which only a webhook has."""
    actor.require(OPERATOR, to="manage triggers")
    secret = (data.secret or signatures.SCHEMES[data.auth].new_secret()) if data.kind == "webhook" else None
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
            if trigger.kind == "mailbox":
                polling.restart(trigger)
        else:
            _save(actor, trigger, {"run_as": trigger.run_as} | changes)
    return trigger


def lock(actor: Actor, trigger_id: UUID) -> Trigger:
    """Return a trigger, which nobody else can change until the caller's transaction ends."""
    with firing.locked(access.trigger(actor, trigger_id).flow_id):
        return access.trigger(actor, trigger_id)


def renew_secret(actor: Actor, trigger: Trigger) -> tuple[Trigger, str]:
    scheme = signatures.SCHEMES[trigger.auth]
    if not (secret := scheme.new_secret()):
        raise Invalid(f"only {scheme.label} can issue this webhook's secret; change the trigger to give it the new one")
    return update(actor, trigger, TriggerChanges(secret=secret)), secret


def delete(actor: Actor, trigger: Trigger) -> None:
    """Delete a trigger, and keep the executions that it started."""
    with firing.locked(trigger.flow_id):
        access.trigger(actor, trigger.id).delete()


def _save(actor: Actor, trigger: Trigger, fields: dict[str, Any]) -> None:
    if not (username := fields.pop("run_as") or actor.name):
        raise _field_error("run_as", "name the member that the trigger runs as")
    try:
        trigger.member = members.named(actor.tenant, username)
    except NotFound as error:
        raise _field_error("run_as", error.message) from None
    trigger.roles = access.roles_to_lend(actor, trigger.member)
    before, include_existing = copy(trigger), fields.pop("include_existing", False)
    if secret := fields.pop("secret", None):
        trigger.secret = encryption.encrypt(secret)
    connection_name = fields.pop("connection", None)
    for name, value in fields.items():
        setattr(trigger, name, value)
    if trigger.kind == "mailbox":
        trigger.folder = INBOX if trigger.folder.upper() == INBOX else trigger.folder
        trigger.connection = _usable_connection(actor, trigger.connection, connection_name)
    access.actor_for(trigger)
    _limit_trust(actor, trigger, before, is_asked_for=fields.get("trusted_source", False))
    if trigger.flow.triggers.filter(name=trigger.name).exclude(pk=trigger.pk).exists():
        raise Conflict(f'"{trigger.flow}" has a trigger "{trigger}" already')
    _check_templates(trigger)
    if trigger.kind == "webhook":
        _check_proof(trigger, before)
    if trigger.kind == "schedule":
        cron.check(trigger.cron, trigger.timezone)
        _check_scheduled_input(trigger)
        # A tick that is due survives an edit that leaves the timing alone.
        if _differ(trigger, before, "cron", "timezone", "is_active"):
            upcoming = cron.ticks(trigger.cron, trigger.timezone, after=timezone.now())
            trigger.next_tick = next(upcoming) if trigger.is_active else None
    trigger.saved_at = timezone.now()
    trigger.save()
    if trigger.kind == "mailbox":
        # One whose connection was removed keeps its place, since the next is most likely the same account again.
        is_other_account = before.connection_id not in (None, trigger.connection_id)
        is_new_folder = is_other_account or before.folder != trigger.folder
        polling.restart(trigger, is_new_folder=is_new_folder, include_existing=include_existing)


def _differ(trigger: Trigger, before: Trigger, *columns: str) -> bool:
    return any(getattr(trigger, column) != getattr(before, column) for column in columns)


def _usable_connection(actor: Actor, current: Connection | None, name: str | None) -> Connection:
    try:
        connection = connections.named(actor.tenant.id, name) if name else current
    except NotFound as error:
        raise _field_error("connection", error.message) from None
    if connection is None:
        raise _field_error("connection", "name the IMAP connection that the trigger reads")
    if not connections.may_use(actor, connection):
        raise Forbidden(f'you need the role {" or ".join(connection.roles)} to use the connection "{connection}"')
    if connection.kind != IMAP.name:
        raise _field_error("connection", f'the connection "{connection}" is of the kind {connection.kind}, not imap')
    return connection


def _limit_trust(actor: Actor, trigger: Trigger, before: Trigger, *, is_asked_for: bool) -> None:
    """Keep an admin's trust only for the source that an admin saw."""
    if not actor.holds(ADMIN) and (not before.trusted_source or _differ(trigger, before, *_WHAT_IS_TRUSTED)):
        if is_asked_for:
            actor.require(ADMIN, to="trust what a trigger brings in")
        trigger.trusted_source = False


def _check_proof(trigger: Trigger, before: Trigger) -> None:
    scheme = signatures.SCHEMES[trigger.auth]
    if trigger.header and scheme.is_providers:
        raise _field_error("header", f'{scheme.label} always signs in {scheme.header}; leave "header" empty')
    if trigger.secret and _differ(trigger, before, "auth", "secret"):
        scheme.check_secret(encryption.decrypt(trigger.secret, of="the webhook"))


def _refuse_other_kind(kind: str, data: TriggerChanges) -> None:
    for name in sorted(data.model_fields_set & foreign_fields(kind)):
        others = " or a ".join(other for other, names in FIELDS_OF.items() if name in names)
        raise _field_error(name, f'"{name}" is for a {others}, and this is a {kind}')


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
    """Catch a schedule's bad input early. With errors in the flow or templates in the input, the tick does."""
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
