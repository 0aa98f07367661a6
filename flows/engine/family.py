"""Changes that reach past one journal: to an execution's questions, ancestors and children.

Answers reach upward and cancels downward, so each takes the root's head first, and neither can deadlock the other.
"""

from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from flows import signals
from flows.engine import dispatch, events, heads, journal, metrics
from flows.engine.progress import CallWait, Progress
from flows.models import Execution, Head, Question
from flows.status import ExecutionStatus
from qadra.core import db
from qadra.core.actors import COMMAND_LINE
from qadra.llm.usage import Usage


@contextmanager
def locked(execution: Execution) -> Iterator[Head | None]:
    """Open a transaction that locks the family and the execution's head. Yield the head, or None if it has ended."""
    with db.writing():
        if execution.parent_id:
            heads.read(execution.root_id, lock=True)
        yield heads.read(execution.id, lock=True)


def settle(execution: Execution, event: events.WaitSettled) -> bool:
    """Close a question with its answer or its expiry. Return False if it was closed already: only the first counts."""
    with locked(execution) as head:
        if not head or not _close_questions(Question.objects.filter(pk=event.wait_id), by=event):
            return False
        journal.append(head, [event])
        heads.save(head, "seq")
        if isinstance(event, events.InputReceived):
            db.update(Question, event.wait_id, answered_by=event.by or COMMAND_LINE, answer_seq=head.seq)
        resume([*execution.ancestor_ids, execution.id])
        dispatch.wake(execution.id)
    return True


def cancel(execution: Execution, *, by: str | None) -> bool:
    """Cancel an execution and its descendants. Return False if it had ended already."""
    with locked(execution) as head:
        if head:
            cancel_locked([execution.id], by=by)
            resume(execution.ancestor_ids)
            if execution.parent_id:
                dispatch.wake(execution.parent_id)
    return head is not None


def end_waiting_calls(execution: Execution, node_id: str, *, prefix: str) -> None:
    """Expire the questions, and cancel the children, of a step's recorded calls whose keys have this prefix."""
    with locked(execution) as head:
        progress = head and journal.load(Execution.objects.get(pk=execution.pk), through=head.seq)[0]
        visit = progress.active.get(node_id) if progress else None
        for key, wait in visit.waiting_calls.items() if visit else ():
            if key.startswith(prefix) and wait.event.wait_id:
                settle(execution, events.WaitExpired(node_id=node_id, wait_id=wait.event.wait_id))
            elif key.startswith(prefix) and wait.child_id and (child := db.fetch(Execution, wait.child_id)):
                cancel(child, by=None)


def is_active(root_id: UUID) -> bool:
    """Return whether any execution under this root has a driver, or is about to get one."""
    return _active_heads(root_id).exists()


def only_waits_for(root_id: UUID, node_types: Set[str]) -> bool:
    """Return whether all the work under this root has been left for want of one of these node types."""
    active = _active_heads(root_id).values_list("owner", "missing_types")
    return bool(active) and all(not owner and node_types & set(missing.split()) for owner, missing in active)


def _active_heads(root_id: UUID) -> QuerySet[Head]:
    working = Q(owner__isnull=False) | Q(due__lte=heads.due_soon())
    return Head.objects.filter(working, execution__root_id=root_id)


# The functions below must be called with the family's lock held.


def resume(execution_ids: list[UUID]) -> None:
    """Mark the paused executions among these as running, so that no reader sees a stale `paused`."""
    # A driver that is about to pause one of them has not seen this yet.
    Head.objects.filter(pk__in=execution_ids).update(wakes=F("wakes") + 1)
    for head in Head.objects.filter(pk__in=execution_ids, execution__status=ExecutionStatus.PAUSED):
        journal.append(head, [events.FlowResumed()])
        heads.save(head, "seq")
        db.update(Execution, head.pk, status=ExecutionStatus.RUNNING.value)


def cancel_locked(execution_ids: Iterable[UUID], *, by: str | None = None) -> None:
    for execution_id in execution_ids:
        if head := heads.read(execution_id, lock=True):
            execution = Execution.objects.defer("flow_snapshot", "input").get(pk=execution_id)
            progress, _ = journal.load(execution)
            journal.append(head, [cancelled := events.FlowCancelled(by=by)])
            progress.apply(cancelled)
            finish(head, execution, progress)
            dispatch.nudge_on_commit(execution_id)


def abandon(waits: list[CallWait]) -> None:
    """Close the questions, and cancel the children, of recorded calls whose step has stopped waiting for them."""
    _close_questions(Question.objects.filter(pk__in=[wait.event.wait_id for wait in waits]), by=None)
    cancel_locked(wait.child_id for wait in waits if wait.child_id)


def finish(head: Head, execution: Execution, progress: Progress) -> None:
    """Write the last checkpoint, and close whatever the execution left waiting."""
    last = {**progress.checkpoint(), "seq": head.seq, "completed_at": timezone.now()}
    failed_items = db.update(Execution, head.pk, returning="failed_items", **last)
    if progress.has_cancelled_nodes:
        _close_questions(Question.objects.filter(execution=head.pk), by=None)
        cancel_locked(Head.objects.filter(execution__parent=head.pk).values_list("pk", flat=True))
    heads.delete(head.pk)
    signals.execution_ended.send(Execution, execution_id=head.pk, progress=progress, failed_items=failed_items)
    transaction.on_commit(lambda: metrics.ended(execution, progress.status))


def open_question(execution: Execution, wait: events.NodeWaiting) -> None:
    question = Question.objects.create(
        id=wait.wait_id,
        tenant_id=execution.tenant_id,
        execution=execution,
        root_id=execution.root_id,
        lineage=[*execution.lineage, [str(execution.id), wait.node_id]],
        node_id=wait.node_id,
        kind=wait.kind,
        prompt=wait.prompt or "",
        prompt_values=wait.prompt_values,
        fields=wait.fields,
        details=wait.details,
        role=wait.role or "",
        assignees=wait.assignees,
        not_by=wait.not_by or None,
        remind_at=wait.remind_at,
        expires_at=min(filter(None, [wait.until, wait.deadline]), default=None),
    )
    signals.question_opened.send(Question, question=question)


def add_usage(execution: Execution, usage: Usage) -> int:
    """Add tokens and their cost to an execution and its ancestors. Return the whole family's total of tokens."""
    increments = {name: F(name) + amount for name, amount in vars(usage).items()}
    Execution.objects.filter(pk__in=[*execution.ancestor_ids, execution.id]).update(**increments)
    return sum(Execution.objects.values_list("input_tokens", "output_tokens").get(pk=execution.root_id))


def add_descendants(execution: Execution, count: int) -> int:
    """Add to the root's count of descendants, and return the new count."""
    statement = "UPDATE flow_heads SET descendants = descendants + %s WHERE execution_id = %s RETURNING descendants"
    return db.sql(statement, count, execution.root_id)[0][0]


def _close_questions(questions: QuerySet[Question], *, by: events.WaitSettled | None) -> bool:
    wait_ids = list(questions.filter(closed_at=None).values_list("pk", flat=True))
    if wait_ids:
        Question.objects.filter(pk__in=wait_ids).update(closed_at=timezone.now())
        if not isinstance(by, events.InputReceived):
            signals.questions_lapsed.send(Question, wait_ids=wait_ids)
    return bool(wait_ids)
