"""Passing on that a firing failed, whichever part of this app logged it."""

from typing import Any

from flows import signals
from flows.triggers.models import Firing, FiringOutcome


def announce(instance: Firing, created: bool, **_: Any) -> None:
    if created and instance.outcome == FiringOutcome.FAILED and (trigger := instance.trigger):
        about = {"trigger_id": trigger.id, "trigger_name": trigger.name}
        signals.trigger_failed.send(Firing, flow=instance.flow, cause=instance.message, **about)
