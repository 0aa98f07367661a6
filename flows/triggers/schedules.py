"""Firing the schedules that are due. Every worker does, and a tick is claimed in the transaction that starts it."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.db import Error
from django.utils import timezone

from flows.triggers import cron, firing
from flows.triggers.models import Firing, FiringOutcome, Trigger
from qadra.core import correlation, periodic
from qadra.core.errors import NotFound

log = logging.getLogger(__name__)

GRACE = timedelta(minutes=1)
"""A tick that is later than this was missed."""


def fire_due() -> bool:
    """Whether it fired any, since a schedule that is catching up has more."""
    fired = False
    for due in Trigger.objects.filter(next_tick__lte=timezone.now()).order_by("next_tick").only("flow", "next_tick"):
        if periodic.stopping.is_set():
            break
        try:
            with (
                suppress(NotFound),
                firing.locked(due.flow_id),
                correlation.within(correlation.RequestIds.new("", str(due.id))),
            ):
                unclaimed = Trigger.objects.filter(pk=due.pk, next_tick=due.next_tick)
                if trigger := unclaimed.select_related("flow", "member__user", "member__tenant").first():
                    _take_tick(trigger)
                    fired = True
        except Error:
            raise
        except Exception:
            log.exception("the trigger %s failed", due.id)  # and must not stop those behind it
    return fired


def _take_tick(trigger: Trigger) -> None:
    assert trigger.next_tick
    tick, now = trigger.next_tick, timezone.now()
    cutoff = now - GRACE
    trigger.next_tick = next(cron.ticks(trigger.cron, trigger.timezone, after=max(tick, cutoff)), None)
    trigger.save(update_fields=["next_tick"])
    if tick < cutoff:
        first, tick = tick, cron.latest(trigger.cron, trigger.timezone, since=tick, until=cutoff)
        is_overtaken = trigger.next_tick is not None and trigger.next_tick <= now
        makes_up = trigger.missed == "latest" and not is_overtaken
        if first < tick or not makes_up:
            message = f"no worker took the ticks from {_local(trigger, first)} on"
            Firing.objects.create(
                trigger=trigger, flow=trigger.flow, outcome=FiringOutcome.MISSED, tick=first, message=message
            )
        if not makes_up:
            return
    firing.fire(trigger, {"tick": _local(trigger, tick)}, tick=tick)


def _local(trigger: Trigger, tick: datetime) -> str:
    return tick.astimezone(ZoneInfo(trigger.timezone)).isoformat()
