"""Reading the failures that notices tell of, as one reader may see them, and counting them by flow and cause."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import OuterRef, Subquery

from flows.models import Execution
from flows.notices.channels import link, one_line
from flows.notices.models import FailureKind, Notice
from flows.services import access, visibility
from flows.status import ExecutionStatus
from qadra.core.actors import OPERATOR, Actor

BATCH = 500
MAX_CAUSE_LENGTH = 1000
MAX_WORDINGS = 3
"""Failures of one node and code are counted together if their causes are worded in more ways than this."""


@dataclass(frozen=True, kw_only=True)
class Failure:
    """`cause` and `title` may quote data, so they are empty unless the reader may see them."""

    notice: Notice
    cause: str = ""
    title: str = ""
    trigger_name: str = ""
    failed_items: int = 0

    @property
    def explanation(self) -> str:
        """The most that the reader may be told of why it failed."""
        if not self.cause:
            return self.notice.summary
        return self.cause if self.notice.kind == FailureKind.EXECUTION else f"{self.notice.summary}: {self.cause}"

    @property
    def url(self) -> str:
        if self.notice.kind == FailureKind.TRIGGER:
            return link(f"/triggers/{self.notice.subject_id}/#log")
        return link(f"/executions/{self.notice.subject_id}/{'?retry' * (self.notice.kind == FailureKind.EXECUTION)}")


@dataclass(frozen=True, kw_only=True)
class Cause:
    count: int
    text: str
    is_example: bool = False
    """Whether `text` is only the latest of several wordings."""


@dataclass(frozen=True, kw_only=True)
class Group:
    """The failures of one kind in one flow, or those of one trigger."""

    latest: Failure
    count: int
    failed_items: int
    causes: list[Cause]
    """The most frequent first."""

    @property
    def url(self) -> str:
        notice = self.latest.notice
        if self.count == 1 or notice.kind == FailureKind.TRIGGER:
            return self.latest.url
        which = "status=failed" if notice.kind == FailureKind.EXECUTION else "has_failed_items=true"
        return link(f"/executions/?flow={notice.flow_id}&{which}" if notice.flow_id else f"/executions/?{which}")


def read(reader: Actor | None, notices: Sequence[Notice]) -> list[Failure]:
    """Return the failures that these notices tell of. With no reader, none has its cause."""
    batches = (notices[start : start + BATCH] for start in range(0, len(notices), BATCH))
    return [failure for batch in batches for failure in _read(reader, batch)]


def grouped(failures: Sequence[Failure]) -> list[Group]:
    """Count failures, which are given oldest first. The largest group comes first."""
    found: dict[tuple[UUID | str, str], list[Failure]] = defaultdict(list)
    for failure in failures:
        notice = failure.notice
        key = notice.about_id if notice.kind == FailureKind.TRIGGER else notice.flow_id
        found[key or notice.title, notice.kind].append(failure)
    groups = [
        Group(
            latest=rows[-1], count=len(rows), failed_items=sum(row.failed_items for row in rows), causes=_causes(rows)
        )
        for rows in found.values()
    ]
    return sorted(groups, key=lambda group: -group.count)


def _read(reader: Actor | None, notices: Sequence[Notice]) -> Iterator[Failure]:
    """An execution that has been deleted no longer says who could see it, so its cause is closed to all."""
    failed = Execution.objects.filter(parent=OuterRef("pk"), status=ExecutionStatus.FAILED).order_by("created_at")
    executions = Execution.objects.filter(pk__in=[notice.subject_id for notice in notices])
    columns = (*visibility.EXECUTION_COLUMNS, "title", "error", "failed_items", "trigger_name")
    rows = {row.id: row for row in executions.only(*columns).annotate(of_item=Subquery(failed.values("error")[:1]))}
    hidden = access.withheld(reader, list(rows.values())) if reader else set(rows)
    for notice in notices:
        if (row := rows.get(notice.subject_id)) is None:
            reads_log = reader is not None and reader.holds(OPERATOR)
            yield Failure(notice=notice, cause=one_line(notice.text, MAX_CAUSE_LENGTH) if reads_log else "")
            continue
        cause, title = ("", "") if row.root_id in hidden else (row.error or row.of_item or "", row.title)
        yield Failure(
            notice=notice,
            cause=one_line(cause, MAX_CAUSE_LENGTH),
            title=one_line(title),
            trigger_name=row.trigger_name,
            failed_items=row.failed_items,
        )


def _causes(failures: list[Failure]) -> list[Cause]:
    """An error that quotes each execution's data is worded anew every time, and is still one cause."""
    alike: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for failure in failures:
        alike[failure.notice.summary, bool(failure.cause)].append(failure.explanation)
    causes = []
    for texts in alike.values():
        if len(counts := Counter(texts)) > MAX_WORDINGS:
            causes.append(Cause(count=len(texts), text=texts[-1], is_example=True))
        else:
            causes += [Cause(count=count, text=text) for text, count in counts.items()]
    return sorted(causes, key=lambda cause: -cause.count)
