"""Pruning what finished long ago, a small batch at a time. Nothing that waits is touched, nor what it needs."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agents.models.conversations import Conversation, Message, ReplyExecution
from agents.models.runs import Run
from agents.models.tools import ToolCall
from approvals.models import Approval
from flows.models import Execution, Head, Provenance, Question
from flows.services import erasing
from qadra.core import db, periodic

BATCH = 100


def conversations(before: datetime) -> QuerySet[Conversation]:
    messages = Message.objects.filter(conversation=OuterRef("pk"))
    live = Q(created_at__gte=before) | Q(run__isnull=False, run__completed_at=None)
    started = ReplyExecution.objects.filter(message__conversation=OuterRef("pk"))
    unsettled = started.exclude(execution__completed_at__lt=before)
    return Conversation.objects.filter(~Exists(messages.filter(live)), ~Exists(unsettled), created_at__lt=before)


def executions(before: datetime) -> QuerySet[Execution]:
    """Return the root executions to prune. A family goes whole, and not while a conversation shows it."""
    unfinished = Head.objects.filter(execution__root_id=OuterRef("pk"))
    in_chat = ReplyExecution.objects.filter(pk=OuterRef("pk"), message__isnull=False)
    return Execution.objects.filter(~Exists(unfinished), ~Exists(in_chat), parent=None, completed_at__lt=before)


def runs(before: datetime) -> QuerySet[Run]:
    in_chat = Message.objects.filter(run=OuterRef("pk"))
    return Run.objects.filter(~Exists(in_chat), _not_in_live_family(), parent=None, completed_at__lt=before)


def tool_calls(before: datetime) -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(_not_in_live_family(), created_at__lt=before)


def _not_in_live_family() -> Any:
    """Return a filter for rows that belong to no execution whose family is unfinished."""
    return ~Exists(Execution.objects.filter(pk=OuterRef("execution_id"), root_id__in=Head.objects.values("pk")))


# Conversations first, as they hold on to runs and executions.
KINDS: dict[str, Callable[[datetime], QuerySet[Any]]] = {
    kind.__name__: kind for kind in (conversations, executions, runs, tool_calls)
}


def prune(days: float) -> Iterator[tuple[str, int]]:
    """Delete what finished over `days` ago. After each batch, yield its kind and how many rows were deleted."""
    before = timezone.now() - timedelta(days=min(days, 365_000))
    for name, old in KINDS.items():
        for count in (erasing.erase if old is executions else _delete)(old(before)):
            yield name, count
    _forget_provenance()


def _forget_provenance() -> None:
    """Delete the provenance of subjects that are gone. It holds only ids, so it is not counted."""
    subjects = (Execution, Run, Conversation, Approval, Question)
    orphans = Provenance.objects.filter(
        *(~Exists(model.objects.filter(pk=OuterRef("subject_id"))) for model in subjects)
    )
    found = list(orphans.values_list("subject_id", flat=True).distinct())
    for start in range(0, len(found), BATCH):
        with db.writing(is_batch=True):
            orphans.filter(subject_id__in=found[start : start + BATCH]).delete()


def prune_periodically() -> None:
    expired = _delete(Session.objects.filter(expire_date__lt=timezone.now()))
    for _ in chain(expired, prune(settings.QADRA_KEEP_DAYS) if settings.QADRA_KEEP_DAYS else ()):
        db.release()
        if periodic.stopping.is_set():
            return


def _delete(rows: QuerySet[Any]) -> Iterator[int]:
    """Delete rows in batches, yielding each count. The table is scanned once, and each batch is checked again."""
    keys = list(rows.order_by().values_list("pk", flat=True))
    for start in range(0, len(keys), BATCH):
        yield db.delete_unlocked(db.still_among(rows, keys[start : start + BATCH]))
