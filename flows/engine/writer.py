"""Writing one execution's journal: recording events, committing them while the lease is held, and releasing it."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Set
from contextlib import contextmanager
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from flows import signals
from flows.engine import budget_waits, child_states, creation, dispatch, events, family, heads, journal, leases, metrics
from flows.engine.events import Event
from flows.engine.leases import Lease, LeaseLost
from flows.engine.runtime import Writer
from flows.models import Execution, Head
from flows.nodes.contract import Ask
from flows.nodes.registry import node_types
from flows.status import ExecutionStatus
from qadra.core import db
from qadra.llm.usage import Usage

log = logging.getLogger(__name__)


class JournalWriter(Writer):
    """A worker's writer. Its `progress` includes uncommitted events, which nothing outside the process may act on."""

    def __init__(self, lease: Lease, head: Head) -> None:
        if (execution := db.fetch(Execution, lease.execution_id)) is None or execution.completed_at:
            raise LeaseLost
        self.lease, self.execution, self.takeovers = lease, execution, head.takeovers
        self.progress, self.seq = journal.load(execution, through=head.seq)  # `seq` counts committed events only
        self._pending: list[Event] = []
        self._effects: list[Callable[[], object]] = []
        self._usage, self._used_by = Usage(), ""
        """The usage that is yet to be committed, and the last node that added to it."""
        self.is_leaving = False
        self._missing_types = set(head.missing_types.split())

    def record(self, event: Event) -> None:
        self.progress.apply(event)
        self._pending.append(event)

    def on_commit(self, effect: Callable[[], object]) -> None:
        self._effects.append(effect)

    def count(self, node_id: str, usage: Usage) -> None:
        self._usage, self._used_by = self._usage + usage, node_id

    def commit(self) -> None:
        if not (self._pending or self._effects or self._usage):
            return
        if self._try_fast_append():
            self.seq += len(self._pending)
            self._pending = []
            return
        with self._locked() as head:
            self._append(head)
            if not self.progress.ended:
                head.due = time.time() + settings.QADRA_LEASE_SECONDS
                heads.save(head, "seq", "due", "takeovers")
                return
            family.finish(head, self.execution, self.progress)
            self._wake_parent()

    def check_question(self, ask: Ask) -> None:
        signals.question_opening.send(Execution, execution=self.execution, ask=ask)

    def expire(self, event: events.WaitExpired) -> None:
        self.commit()
        family.settle(self.execution, event)
        self.catch_up()

    def postponed(self, node_id: str, deadline: datetime) -> datetime:
        return budget_waits.postponed(self.execution, node_id, deadline)

    def resume(self) -> None:
        with self._locked():
            family.resume([*self.execution.ancestor_ids, self.execution.id])
        self.catch_up()

    def add_children(self, node_id: str, children: list[Execution]) -> None:
        def save() -> None:
            creation.enqueue(children)
            if family.add_descendants(self.execution, len(children)) > settings.QADRA_RAILS.children:
                self.overrun = settings.QADRA_RAILS.exceeded("children", f'node "{node_id}": it')

        self.on_commit(save)

    def leaves_for(self, missing_types: Set[str]) -> bool:
        if unreported := missing_types - self._missing_types:
            log.warning(
                "this worker lacks the node type %s, so it leaves the execution for one that has it",
                ", ".join(sorted(unreported)),
            )
            self._missing_types |= unreported
        self.is_leaving |= bool(missing_types)
        return bool(missing_types)

    def accept(self, missing_types: Set[str]) -> bool:
        """Return whether this worker can run the execution, given the types that its own graph lacks here."""
        if self.leaves_for(missing_types | (self._missing_types - node_types().keys())):
            return False
        if self._missing_types:
            self._missing_types = set()
            with self._locked() as head:
                db.update(Head, head.pk, missing_types="")
        return True

    def leave(self) -> None:
        """Give up the lease to a worker that has the missing types. That is no takeover, and forgives none."""
        with self._locked() as head:
            db.update(Execution, head.pk, **self.progress.checkpoint(), seq=head.seq)
            db.update(Head, head.pk, owner=None, due=time.time(), missing_types=" ".join(sorted(self._missing_types)))
            leases.drop(self.lease)

    def read_children(self, ids: Collection[UUID]) -> child_states.ChildStates:
        return child_states.read(ids)

    def catch_up(self) -> int:
        """Apply what others appended. Return the count of wake-ups, which only the driver may mark as seen."""
        head = heads.read(self.execution.id)
        if head is None or head.owner != self.lease.owner:
            raise LeaseLost
        self._read_missed(head)
        return head.wakes

    def release(self, *, due: float | None, pause: bool) -> bool:
        """Write a checkpoint and give up the lease, unless a wake-up has come that the driver has not seen."""
        with self._locked() as head:
            if head.wakes != self.lease.wakes:
                self.lease.nudge()
                return False
            if pause and self.progress.status != ExecutionStatus.PAUSED:
                self.record(events.FlowPaused())
                self._append(head)
                self._wake_parent()
            db.update(Execution, head.pk, **self.progress.checkpoint(), seq=head.seq)
            head.owner, head.due, head.takeovers = None, due, 0
            heads.save(head, "seq", "owner", "due", "takeovers")
            leases.drop(self.lease)  # before a waker can get the lock, or it would nudge a driver that has gone
        return True

    def _try_fast_append(self) -> bool:
        """Append without the family's lock if the commit touches only the journal, as most do. Return True if done."""
        special = self._effects or self.takeovers or self.progress.status != ExecutionStatus.RUNNING
        if special or len(self._pending) > journal.MAX_EVENTS_PER_INSERT:
            return False
        if self._usage:  # a child's goes to its ancestors too, which takes the family's lock
            return bool(self._pending) and not self.execution.parent_id and self._try_append_with_usage()
        if not isinstance(self._pending[0], events.FlowStarted):
            return journal.append_as_owner(self.execution.id, self.lease.owner, self.seq, self._pending)
        with db.writing():
            if appended := journal.append_as_owner(self.execution.id, self.lease.owner, self.seq, self._pending):
                self._mark_started()
        return appended

    def _try_append_with_usage(self) -> bool:
        tokens = journal.append_with_usage(self.execution.id, self.lease.owner, self.seq, self._pending, self._usage)
        if tokens is not None:
            self._counted(tokens)
        return tokens is not None

    def _counted(self, family_tokens: int) -> None:
        if not self.execution.is_agent_run:  # whose tokens have a metric of their own
            metrics.used(self._usage)
        self._usage = Usage()
        if family_tokens > settings.QADRA_RAILS.tokens:
            self.overrun = settings.QADRA_RAILS.exceeded("tokens", f'node "{self._used_by}": its call')

    @contextmanager
    def _locked(self) -> Iterator[Head]:
        with family.locked(self.execution) as head:
            if head is None or head.owner != self.lease.owner:
                raise LeaseLost
            self._read_missed(head)
            yield head

    def _read_missed(self, head: Head) -> None:
        if head.seq > self.seq:
            for event in journal.read(head.pk, after=self.seq, through=head.seq):
                self.progress.apply(event)
            self.seq = head.seq

    def _append(self, head: Head) -> None:
        batch, effects = self._pending, self._effects
        self._pending, self._effects = [], []
        if batch:
            journal.append(head, batch)
            self.seq = head.seq
        if batch and isinstance(batch[0], events.FlowStarted):
            self._mark_started()
        if any(isinstance(event, events.NodeCompleted | events.CallEnded) for event in batch):
            head.takeovers = self.takeovers = 0
        if self._usage:
            self._counted(family.add_usage(self.execution, self._usage))
        for effect in effects:
            effect()

    def _mark_started(self) -> None:
        db.update(Execution, self.execution.id, status=ExecutionStatus.RUNNING.value, started_at=timezone.now())

    def _wake_parent(self) -> None:
        if self.execution.parent_id:
            dispatch.wake(self.execution.parent_id)
