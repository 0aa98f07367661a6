"""Turning a tick, a call or a mail into an execution, or into the reason that there is none."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from flows.graph.templates import Expression, Scope, TemplateError, Text, Value
from flows.models import Flow
from flows.nodes.contract import ImplicitInput
from flows.services import executions, provenance, requesters
from flows.services.attachments import IncomingFiles
from flows.services.provenance import Source
from flows.triggers import access
from flows.triggers.models import Firing, FiringOutcome, Trigger
from qadra.core import db
from qadra.core.errors import Invalid, NotFound, QadraError

RETENTION = timedelta(days=7)


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """What a trigger is fired with."""

    names: dict[str, Any]
    """What its templates read."""
    input: Any = field(default_factory=dict)
    """The flow's input, if the trigger has no template for it."""
    id: str = ""
    """What a redelivery is known by, if the trigger has no template for that."""
    files: IncomingFiles | None = None
    tick: datetime | None = None
    about: str = ""
    """The words by which the log names it."""


@contextmanager
def locked(flow_id: UUID) -> Iterator[None]:
    """Open a transaction in which nobody else changes or fires this flow's triggers.

    The lock is the flow's, since keys are shared by its triggers, and deleting a flow takes that row first too.
    It does not hold up other starts, whose foreign keys need only a weaker one.
    """
    with db.writing():
        if not Flow.objects.select_for_update(no_key=True).filter(pk=flow_id).values_list("pk"):
            raise NotFound("the flow has just been deleted")
        yield


def fire(trigger: Trigger, delivery: Delivery) -> tuple[Firing, bool]:
    """Fire a trigger, within `locked`. Return the firing, and whether it is an earlier one for the same delivery."""
    firing = Firing(trigger=trigger, flow=trigger.flow, tick=delivery.tick)
    scope = Scope(delivery.names, settings.QADRA_RAILS)
    try:
        # First, since the other templates may fit only the calls that the condition lets through.
        with _template_errors("condition"):
            is_wanted = not trigger.condition or Expression(trigger.condition).holds(scope)
        if is_wanted:
            with _template_errors("delivery_id"):
                delivery_id = Text(trigger.delivery_id).render(scope) if trigger.delivery_id else delivery.id
            digest = executions.digest(delivery_id) if delivery_id else None
            if digest and (earlier := trigger.firings.filter(delivery_digest=digest).first()):
                return earlier, True
            _start(trigger, delivery, scope, firing)
            firing.delivery_digest = digest  # a delivery that failed may come again, once the cause is fixed
        else:
            firing.outcome, firing.message = FiringOutcome.IGNORED, "the condition is false"
    except QadraError as error:
        # An error quotes a value in brackets, after its type.
        cause = error.message.partition(" (")[0] if trigger.is_restricted else error.message
        firing.outcome, firing.message = FiringOutcome.FAILED, cause
    firing.message = ": ".join(filter(None, [delivery.about, firing.message]))[:2000]
    firing.save()
    return firing, False


def delete_old() -> bool:
    """Delete a batch of old firings. A trigger's last firing stays, and so does one that holds a key."""
    later = Firing.objects.filter(trigger=OuterRef("trigger"), created_at__gt=OuterRef("created_at"))
    old = Firing.objects.filter(Q(trigger=None) | Exists(later), created_at__lt=timezone.now() - RETENTION)
    return db.delete_batch(old.filter(Q(key_digest="") | Q(execution__head=None)))


def _start(trigger: Trigger, delivery: Delivery, scope: Scope, firing: Firing) -> None:
    key = ""
    if trigger.key:
        with _template_errors("key"):
            key = executions.digest(Text(trigger.key).render(scope))
        if holder := Firing.objects.filter(flow=trigger.flow, key_digest=key, execution__head__isnull=False).first():
            firing.outcome, firing.message = FiringOutcome.SKIPPED, "an execution with the same key is unfinished"
            firing.execution_id = holder.execution_id
            return
    with _template_errors("input"):
        input = delivery.input if trigger.input is None else Value(trigger.input).render(scope)
    if trigger.input is None and isinstance(input, dict):
        input = ImplicitInput(input)
    firing.execution = executions.start(
        access.actor_for(trigger), trigger.flow, input, trigger=(trigger.id, trigger.name)
    )
    requesters.record_firing(firing.execution, trigger_saved_at=trigger.saved_at)
    provenance.record([firing.execution.id], _sources(trigger))
    if delivery.files:
        delivery.files.give_to(firing.execution)
    firing.outcome, firing.key_digest = FiringOutcome.STARTED, key


def _sources(trigger: Trigger) -> Iterator[Source]:
    """Yield what an execution has drawn on by being started. No step can run before this is committed with it."""
    connection = trigger.connection
    if connection and connection.roles:
        yield provenance.connection(connection.pk)
    if trigger.kind != "schedule" and not (trigger.trusted_source or (connection and connection.trusted_source)):
        yield provenance.untrusted(f'the {trigger.kind} "{trigger.name[:48]}"')


@contextmanager
def _template_errors(name: str) -> Iterator[None]:
    try:
        yield
    except TemplateError as error:
        raise Invalid(f"the trigger's {name}: {error.message}") from None
