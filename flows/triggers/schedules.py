"""Firing the schedules that are due. Every worker does this, and claims a tick in the transaction that fires it."""

from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.db.models import QuerySet
from django.utils import timezone

from flows.engine.creation import Snapshot
from flows.models import Flow
from flows.triggers import cron, firing
from flows.triggers.models import FiringOutcome, Trigger
from qadra.core import correlation
from qadra.core.jobs import JobQueue

GRACE = timedelta(minutes=1)
"""A tick that is later than this was missed."""


class ScheduleQueue(JobQueue[Trigger]):
    due_field = "next_tick"

    def jobs(self) -> QuerySet[Trigger]:
        return Trigger.objects.order_by("next_tick").only("flow", "next_tick")

    def leaves(self, job: Trigger) -> bool:
        """Leave a tick to a worker that has the flow's node types. If none comes in time, fail it with the reason."""
        assert job.next_tick
        flow = Flow.objects.filter(pk=job.flow_id, is_active=True).first()
        return bool(flow and Snapshot.from_flow(flow).missing_types) and timezone.now() - job.next_tick < GRACE / 2

    def transaction(self, job: Trigger) -> AbstractContextManager[object]:
        return firing.locked(job.flow_id)

    def work(self, job: Trigger) -> None:
        """Fire a due schedule. The trigger is read again under the lock, since it may have been edited."""
        assert job.next_tick
        trigger = Trigger.objects.select_related("flow", "member__user", "member__tenant").get(pk=job.pk)
        with correlation.within(correlation.RequestIds.new("", str(job.id))):
            _take_tick(trigger, job.next_tick)


fire_due = ScheduleQueue().run_due


def _take_tick(trigger: Trigger, tick: datetime) -> None:
    now = timezone.now()
    cutoff = now - GRACE
    trigger.next_tick = next(cron.ticks(trigger.cron, trigger.timezone, after=max(tick, cutoff)), None)
    trigger.save(update_fields=["next_tick"])
    if tick < cutoff:
        first, tick = tick, cron.latest(trigger.cron, trigger.timezone, since=tick, until=cutoff)
        is_overtaken = trigger.next_tick is not None and trigger.next_tick <= now
        makes_up = trigger.missed == "latest" and not is_overtaken
        if first < tick or not makes_up:
            message = f"no worker took the ticks from {_local(trigger, first)} on"
            trigger.firings.create(flow=trigger.flow, outcome=FiringOutcome.MISSED, tick=first, message=message)
        if not makes_up:
            return
    firing.fire(trigger, firing.Delivery(names={"tick": _local(trigger, tick)}, tick=tick))


def _local(trigger: Trigger, tick: datetime) -> str:
    return tick.astimezone(ZoneInfo(trigger.timezone)).isoformat()
