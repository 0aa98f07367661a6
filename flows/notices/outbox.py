"""Creating notices. Each is one row, written in the transaction of what it tells of, and addressed by a worker."""

from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.utils import timezone

from flows.engine.progress import Progress
from flows.models import Execution, Flow, PublishRequest, Question
from flows.notices.models import DeliveryStatus, FailureKind, Hook, Notice, NoticeEvent
from flows.status import ExecutionStatus
from qadra.core import db
from qadra.core.actors import APPROVER

RETENTION = timedelta(days=7)
MAX_TEXT_LENGTH = 2000


def announce(id: UUID, *, tenant_id: UUID, kind: str, title: str, text: str, role: str, **fields: Any) -> None:
    """Tell those who can act on the inbox's item with this id. Call it in the transaction that makes the item.

    `title` may go to any of the tenant's webhooks, and `text` only to those who can act. `fields` are the notice's
    optional columns, such as `expires_at`, `starter_id` and `root_id`.
    """
    if settings.EMAIL_HOST or Hook.objects.filter(tenant=tenant_id).exists():
        text = text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}…"
        Notice.objects.create(id=id, tenant_id=tenant_id, kind=kind, title=title, text=text, role=role, **fields)


def announce_question(question: Question, **_: Any) -> None:
    if question.kind != "budget":  # admins are told once of the budget, and not of each step that it stops
        announce(question.id, **_of_question(question))


def announce_publish_request(request: PublishRequest, **_: Any) -> None:
    text = f"{request.requested_by} asks to publish a change to this flow. {request.note}".strip()
    announce(
        request.id, tenant_id=request.tenant_id, kind="approval", title=request.flow.name, text=text, role=APPROVER
    )


def announce_reminder(question: Question) -> None:
    announce(uuid4(), event=NoticeEvent.REMINDER, about_id=question.id, **_of_question(question))


def announce_end(execution_id: UUID, progress: Progress, failed_items: int, **_: Any) -> None:
    """Tell of a root execution that failed, or that completed past failed items. Any other end costs no query.

    Nobody is told of a draft's. The cause is not copied. It is read from the execution when it is sent, together with
    who may see it.
    """
    if progress.status == ExecutionStatus.FAILED:
        kind, summary = FailureKind.EXECUTION, _where_it_failed(progress)
    elif progress.status == ExecutionStatus.COMPLETED and failed_items:
        kind, summary = FailureKind.ITEMS, "some of its items failed"
    else:
        return
    root = Execution.objects.filter(pk=execution_id, parent=None, is_agent_run=False, is_trial=False, is_draft=False)
    for tenant_id, flow_id, name, starter_id in root.values_list("tenant", "flow", "flow_name", "started_by"):
        about = {"about_id": execution_id, "flow_id": flow_id, "starter_id": starter_id}
        _announce_failure(tenant_id=tenant_id, kind=kind, title=name, summary=summary, text="", **about)


def announce_failed_firing(flow: Flow, trigger_id: UUID, trigger_name: str, cause: str, **_: Any) -> None:
    about = {"about_id": trigger_id, "flow_id": flow.id, "summary": f'the trigger "{trigger_name}" failed'}
    _announce_failure(tenant_id=flow.tenant_id, kind=FailureKind.TRIGGER, title=flow.name, text=cause, **about)


def delete_old() -> bool:
    old = Notice.objects.filter(created_at__lt=timezone.now() - RETENTION, is_addressed=True)
    return db.delete_batch(old.exclude(deliveries__status=DeliveryStatus.PENDING))


def _announce_failure(**fields: Any) -> None:
    announce(uuid4(), event=NoticeEvent.FAILURE, role="", **fields)


def _of_question(question: Question) -> dict[str, Any]:
    fields = {name: getattr(question, name) for name in ("tenant_id", "kind", "role", "expires_at", "root_id")}
    execution = question.execution
    return fields | {"title": execution.flow_name, "text": question.prompt, "starter_id": execution.started_by_id}


def _where_it_failed(progress: Progress) -> str:
    """Name the node and the error's code, which are shown even to those from whom an execution is withheld."""
    nodes = (f'node "{node_id}"' for node_id in progress.node_states)
    where = next((node for node in nodes if (progress.error or "").startswith(f"{node}: ")), "the execution")
    return f"{where} failed with the code {progress.error_code}"
