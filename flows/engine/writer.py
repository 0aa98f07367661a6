"""Writing one execution's journal: recording events, committing them while the lease is held, and releasing it."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Set
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from flows import signals
from flows.engine import (
    budget_waits,
    child_states,
    creation,
    dispatch,
    events,
    family,
    heads,
    journal,
    leases,
    metrics,
    runner,
    snapshots,
)
from flows.engine.events import Event
from flows.engine.group_commit import ENDING_COLUMNS, MAX_CHARACTERS, Commit
from flows.engine.heads import Claimed
from flows.engine.leases import Lease, LeaseLost
from flows.engine.runner import Turns, Wakeup
from flows.engine.runtime import Writer
from flows.engine.streaming import publisher
from flows.models import Execution, Head
from flows.nodes.contract import Ask
from flows.nodes.registry import node_types
from flows.status import ExecutionStatus
from qadra.core import db, jsonvalues
from qadra.llm.usage import Usage

log = logging.getLogger(__name__)

PARENT_COMMIT_SECONDS = 0.003
BRIEF, BRIEF_EVENTS = timedelta(milliseconds=50), 30
"""While children take less of both, the next ones run in their parent's worker."""


class JournalWriter(Writer):
    """A worker's writer. Its `progress` includes uncommitted events, which nothing outside the process may act on."""

    def __init__(self, lease: Lease, head: Claimed, execution: Execution) -> None:
        self.lease, self.execution, self.takeovers = lease, execution, head.takeovers
        self.progress, self.seq = journal.load(execution, through=head.seq)  # `seq` counts committed events only
        self._pending: list[Event] = []
        self._effects: list[Callable[[], object]] = []
        self._usage, self._used_by = Usage(), ""
        """The usage that is yet to be committed, and the last node that added to it."""
        self.is_leaving = False
        self._missing_types = set(head.missing_types.split())
        self._may_have_failed_items = bool(execution.failed_items) or execution.seq != head.seq
        self._are_children_brief = False
        self._journal_bytes = execution.journal_bytes
        if head.seq > execution.seq:
            self._journal_bytes += journal.bytes_after(execution.id, execution.seq)

    def flow_data(self) -> Any:
        return snapshots.flow_data(self.execution)

    def record(self, event: Event) -> None:
        self.progress.apply(event)
        self._pending.append(event)

    def on_commit(self, effect: Callable[[], object]) -> None:
        self._effects.append(effect)

    def count(self, node_id: str, usage: Usage) -> None:
        self._usage, self._used_by = self._usage + usage, node_id

    def commit(self) -> Turns[None]:
        if not (self._pending or self._effects or self._usage):
            return
        encoded, is_in_doubt = self._encode_pending(), False
        if commit := self._ordinary_commit(encoded):
            yield commit
            if commit.is_made is False and commit.parent_id:  # the parent's head is often locked, but only briefly
                yield from runner.sleep(Wakeup(), PARENT_COMMIT_SECONDS)
                commit.is_made = None
                yield commit
            if commit.is_made:
                self._note_committed(commit)
                return
            is_in_doubt = commit.is_made is None
        self.commit_alone(encoded, is_in_doubt=is_in_doubt)
        yield None

    def commit_alone(self, encoded: list[journal.Encoded] | None = None, *, is_in_doubt: bool = False) -> None:
        """Commit under the family's lock, within this turn. `is_in_doubt` says that it may have been made already."""
        if not (self._pending or self._effects or self._usage):
            return
        with self._locked(is_in_doubt=is_in_doubt) as head:
            self._append(head, encoded or self._encode_pending())
            if not self.progress.ended:
                head.due = time.time() + settings.QADRA_LEASE_SECONDS
                heads.save(head, "seq", "due", "takeovers")
                return
            family.finish(head, self.execution, self.progress)
            self._wake_parent()

    def check_question(self, ask: Ask) -> None:
        signals.question_opening.send(Execution, execution=self.execution, ask=ask)

    def expire(self, event: events.WaitExpired) -> None:
        self.commit_alone()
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
            creation.enqueue(children, root_flow_id=self.lease.share.flow_id, are_brief=self._are_children_brief)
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
            self._save_checkpoint(head)
            db.update(Head, head.pk, owner=None, due=time.time(), missing_types=" ".join(sorted(self._missing_types)))
            leases.drop(self.lease)

    def read_children(self, ids: Collection[UUID]) -> child_states.ChildStates:
        states, self._may_have_failed_items = child_states.read(ids), True
        if states.ended:
            self._are_children_brief = all(map(_was_brief, states.ended.values()))
        return states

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
            self._save_checkpoint(head)
            head.owner, head.due, head.takeovers = None, due, 0
            heads.save(head, "seq", "owner", "due", "takeovers")
            leases.drop(self.lease)  # before a waker can get the lock, or it would nudge a driver that has gone
        return True

    def _save_checkpoint(self, head: Head) -> None:
        db.update(Execution, head.pk, **self.progress.checkpoint(), seq=head.seq, journal_bytes=self._journal_bytes)

    def _encode_pending(self) -> list[journal.Encoded]:
        encoded = journal.encode(self._pending)
        self._journal_bytes += sum(len(data if data.isascii() else data.encode()) for _, data in encoded)
        if self._journal_bytes > settings.QADRA_RAILS.journal_bytes:
            self.overrun = settings.QADRA_RAILS.exceeded("journal_bytes", "the execution")
        return encoded

    def _ordinary_commit(self, encoded: list[journal.Encoded]) -> Commit | None:
        """Return the commit as one that needs no lock on the family, if it is such, as most are."""
        row, progress = self.execution, self.progress
        if self._effects or self.takeovers or not encoded or (self._usage and row.parent_id):
            return None
        starts = isinstance(self._pending[0], events.FlowStarted)
        commit = Commit(row.id, self.lease.owner, self.seq, encoded, starts=starts, usage=self._usage or None)
        characters = sum(len(data) for _, data in encoded)
        if progress.status != ExecutionStatus.RUNNING:
            if starts or self._usage or self._may_have_failed_items or not progress.has_completed_plainly:
                return None
            if jsonvalues.exceeds(progress.state, MAX_CHARACTERS):
                return None
            last = db.stored(Execution, progress.checkpoint())
            commit.ending, commit.parent_id = {name: last[name] for name in ENDING_COLUMNS}, row.parent_id
            characters += sum(len(text or "") for text in commit.ending.values())
        return commit if characters <= MAX_CHARACTERS else None

    def _note_committed(self, commit: Commit) -> None:
        self.seq, self._pending = self.seq + len(self._pending), []
        publisher.announce(self.execution.id, at_rest=bool(commit.ending))
        if commit.usage:
            self._counted(commit.tokens)
        if commit.ending:
            metrics.ended(self.execution, self.progress.status)
        if commit.parent_id:
            dispatch.nudge_or_send(commit.parent_id)

    def _counted(self, family_tokens: int) -> None:
        if not self.execution.is_agent_run:  # whose tokens have a metric of their own
            metrics.used(self._usage)
        self._usage = Usage()
        if family_tokens > settings.QADRA_RAILS.tokens:
            self.overrun = settings.QADRA_RAILS.exceeded("tokens", f'node "{self._used_by}": its call')

    @contextmanager
    def _locked(self, *, is_in_doubt: bool = False) -> Iterator[Head]:
        runner.step_aside()
        with family.locked(self.execution) as head:
            # After a commit in doubt, new events could be this driver's own. The next driver reads them afresh.
            if head is None or head.owner != self.lease.owner or (is_in_doubt and head.seq != self.seq):
                raise LeaseLost
            self._read_missed(head)
            yield head

    def _read_missed(self, head: Head) -> None:
        if head.seq > self.seq:
            for event in journal.read(head.pk, after=self.seq, through=head.seq):
                self.progress.apply(event)
            self.seq = head.seq

    def _append(self, head: Head, encoded: list[journal.Encoded] | None = None) -> None:
        batch, effects = self._pending, self._effects
        self._pending, self._effects = [], []
        if batch:
            journal.append(head, batch, encoded)
            self.seq = head.seq
        if batch and isinstance(batch[0], events.FlowStarted):
            db.update(Execution, head.pk, status=ExecutionStatus.RUNNING.value, started_at=timezone.now())
        if any(isinstance(event, events.NodeCompleted | events.CallEnded) for event in batch):
            head.takeovers = self.takeovers = 0
        if self._usage:
            self._counted(family.add_usage(self.execution, self._usage))
        for effect in effects:
            effect()

    def _wake_parent(self) -> None:
        if self.execution.parent_id:
            dispatch.wake(self.execution.parent_id)


def _was_brief(child: Execution) -> bool:
    began, ended = child.started_at, child.completed_at
    return child.seq < BRIEF_EVENTS and bool(began and ended and ended - began < BRIEF)
