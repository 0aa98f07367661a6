"""Requests that a second person publish a flow's draft, and their decisions. Each change holds the flow's lock."""

import hashlib
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from flows import signals
from flows.models import Flow, PublishRequest
from flows.nodes.asking import stored_names
from flows.services import catalog, difference, drafts, versions
from qadra.core import audit, db, jsonvalues
from qadra.core.actors import APPROVER, OPERATOR, Actor
from qadra.core.errors import Conflict, Forbidden
from qadra.core.schemas import StrictRequestModel

MAX_COMMENT_LENGTH = 10_000

Status = PublishRequest.Status


class PublishDecision(StrictRequestModel):
    comment: str = Field("", max_length=MAX_COMMENT_LENGTH)


def visible(actor: Actor) -> QuerySet[PublishRequest]:
    rows = PublishRequest.objects.filter(tenant=actor.tenant).select_related("flow")
    return rows.defer("flow__flow_data", "flow__problems") if actor.holds(OPERATOR, APPROVER) else rows.none()


def find(actor: Actor, request_id: UUID) -> PublishRequest:
    return db.one(visible(actor).filter(pk=request_id), "request to publish")


def is_put_to(actor: Actor, request: PublishRequest) -> bool:
    """Return whether the actor is an approver who neither wrote the draft nor asked to publish it."""
    is_involved = actor.recorded_name.lower() in request.not_by or actor.is_user(request.requester_id)
    return actor.holds(APPROVER) and not is_involved


def ask(
    actor: Actor, flow: Flow, *, note: str, failed_tests: Sequence[str] = (), restores: int | None = None
) -> PublishRequest:
    """Ask for approval of a locked flow's draft. Asking again only adds the asker to those who may not approve."""
    draft = drafts.of(flow)
    assert draft
    same_draft = flow.publish_requests.filter(revision=flow.draft_revision)
    askers = [name for names in same_draft.values_list("not_by", flat=True) for name in names or ()]
    not_by = stored_names([*draft.authors, *askers, actor.recorded_name])
    if pending := same_draft.filter(status=Status.PENDING).first():
        pending.not_by = not_by
        pending.save(update_fields=["not_by"])
        return pending
    request = flow.publish_requests.create(
        tenant=actor.tenant,
        revision=flow.draft_revision,
        digest=_digest(draft.flow_data),
        difference=difference.between(flow.flow_data, draft.flow_data).as_json(),
        failed_tests=list(failed_tests),
        note=note,
        restores=restores,
        requester=actor.user,
        requested_by=actor.recorded_name,
        not_by=not_by,
    )
    details = {"request_to_publish": request.digest, "note": note, "failed_tests": ", ".join(failed_tests)}
    audit.record(actor, audit.Action.CHANGED, "flow", flow, **details)
    signals.publish_requested.send(PublishRequest, request=request)
    return request


def withdraw(actor: Actor, flow: Flow) -> None:
    with db.writing():
        drafts.withdraw_request(actor, drafts.current(actor, flow)[0], "it is no longer wanted")


def decide(actor: Actor, request_id: UUID, *, approve: bool, comment: str = "") -> PublishRequest:
    """Approve a request, which publishes its draft, or reject it. Repeating one's own decision changes nothing."""
    flow, status = find(actor, request_id).flow, Status.APPROVED if approve else Status.REJECTED
    actor.require(APPROVER, to="decide whether a flow is published")
    with db.writing():
        flow, request = versions.locked(flow), find(actor, request_id)
        if not is_put_to(actor, request):
            message = "you wrote this draft or asked to publish it, so someone else must decide"
            raise Forbidden(message, code="own_request")
        if (request.status, request.decided_by, request.comment) == (status, actor.recorded_name, comment):
            return request
        if request.status != Status.PENDING:
            why = f", as {request.comment}" if request.status == Status.WITHDRAWN else f" by {request.decided_by}"
            raise Conflict(f"this request was {request.status}{why}", code="not_pending")
        if approve:
            _publish(actor, flow, request)
        request.status, request.comment = status, comment
        request.decided_by, request.decided_at = actor.recorded_name, timezone.now()
        request.save()
        published = f"version {request.version}" if approve else ""
        details = {"request_to_publish": request.digest, "published": published, "comment": comment}
        audit.record(actor, audit.Action(status.value), "flow", flow, **details)
    return request


def _publish(actor: Actor, flow: Flow, request: PublishRequest) -> None:
    draft = drafts.of(flow)
    if draft is None or _digest(draft.flow_data) != request.digest:
        raise Conflict("the draft has changed since this request was made", code="not_pending")
    record = {name: getattr(request, name) for name in ("note", "failed_tests", "restores")}
    people = {"created_by": request.requester, "authors": draft.authors, "approved_by": actor.recorded_name}
    catalog.add_version(flow, draft.flow_data, **people, **record)
    request.version = flow.version


def _digest(flow_data: Any) -> str:
    return hashlib.sha256(jsonvalues.dumps(flow_data).encode()).hexdigest()
