"""A flow's one draft, which only operators see.

Editors see the draft's graph or, while there is none, the published one. `Flow.draft_revision` moves whenever that
graph changes, so a save that names the revision which it began from can never overwrite what it has not seen.
"""

from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field, StrictInt

from flows.engine.creation import Snapshot
from flows.models import Draft, Flow, PublishRequest, ReplacedDraft
from flows.services import authority, versions
from qadra.core import audit, db
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, Invalid
from qadra.core.schemas import StrictRequestModel

MAX_REPLACED = 20


class DraftChanges(StrictRequestModel):
    flow_data: dict[str, Any] = Field(description="A ReactFlow graph, which may have errors.")
    revision: StrictInt | None = Field(None, description="The revision that was edited. If it is not the latest: 409.")
    base_version: StrictInt | None = Field(None, description="The published version that you have merged into it.")


def of(flow: Flow) -> Draft | None:
    return Draft.objects.filter(flow=flow).first()


def graph(flow: Flow) -> Any:
    """Return the draft's graph or, if there is no draft, the published one."""
    return (of(flow) or flow).flow_data


def current(actor: Actor, flow: Flow, *, revision: int | None = None) -> tuple[Flow, Draft | None]:
    """Return the flow and its draft as they were at one moment. Within a transaction, they stay so."""
    actor.require(OPERATOR, to="work with a flow's draft")
    with db.writing():
        flow = versions.locked(flow)
        if revision not in (None, flow.draft_revision):
            message = f'the draft of "{flow}" has changed since you read it; look at it again'
            raise Conflict(message, code="draft_conflict", details={"revision": flow.draft_revision})
        return flow, of(flow)


def snapshot(actor: Actor, flow: Flow) -> Snapshot:
    """Return the draft, for an operator to run."""
    actor.require(OPERATOR, to="run a draft")
    found = Snapshot.from_draft(flow, graph(flow))
    authority.require_authority(actor, found.graph)
    return found


def save(actor: Actor, flow: Flow, changes: DraftChanges) -> tuple[Flow, Draft | None]:
    actor.require(OPERATOR, to="work with a flow's draft")
    flow_data = authority.storable(actor, changes.flow_data)
    with db.writing():
        flow, draft = current(actor, flow, revision=changes.revision)
        if changes.base_version is not None and not 0 < changes.base_version <= flow.version:
            raise Invalid(f'"base_version" must be a version of the flow, and it has {flow.version}')
        is_blind = changes.revision is None
        if draft and is_blind and draft.authors != [actor.recorded_name]:
            _set_aside(actor, flow, draft, unless=flow_data)
        base = changes.base_version or (draft.base_version if draft and not is_blind else flow.version)
        return flow, _write(actor, flow, draft, flow_data, base)


def replace(actor: Actor, flow: Flow, flow_data: Any) -> None:
    """Make a graph that comes by another route the draft of a locked flow. The draft that it replaces is kept."""
    if draft := of(flow):
        _set_aside(actor, flow, draft, unless=flow_data)
    revision = flow.draft_revision
    _write(actor, flow, draft, flow_data, flow.version)
    if flow.draft_revision != revision:
        change = "discarded" if flow_data is flow.flow_data else "written, as publishing requires approval"
        audit.record(actor, audit.Action.CHANGED, "flow", flow, draft=change)


def discard(actor: Actor, flow: Flow, *, revision: int | None = None) -> Flow:
    with db.writing():
        flow, _ = current(actor, flow, revision=revision)
        replace(actor, flow, flow.flow_data)
    return flow


def replaced(actor: Actor, flow: Flow) -> QuerySet[ReplacedDraft]:
    actor.require(OPERATOR, to="work with a flow's draft")
    return flow.replaced_drafts.order_by("-created_at")


def follow(flow: Flow, *, is_new_graph: bool) -> None:
    """Bring the draft into line with a locked flow's new version. A draft that was made from another graph is kept."""
    if (draft := of(flow)) is None:
        if is_new_graph:
            _next_revision(flow)
    elif versions.is_same(draft.flow_data, flow.flow_data):
        draft.delete()
    else:
        Draft.objects.filter(flow=flow).update(base_version=_latest_like(flow, draft.base_version))


def withdraw_request(actor: Actor, flow: Flow, why: str) -> None:
    """Close a locked flow's request to publish, if one is pending."""
    closing = {"decided_by": actor.recorded_name, "decided_at": timezone.now(), "comment": why}
    pending = flow.publish_requests.filter(status=PublishRequest.Status.PENDING)
    if pending.update(status=PublishRequest.Status.WITHDRAWN, **closing):
        audit.record(actor, audit.Action.CHANGED, "flow", flow, request_to_publish=f"withdrawn: {why}")


def _write(actor: Actor, flow: Flow, draft: Draft | None, flow_data: Any, base_version: int) -> Draft | None:
    authors = draft.authors if draft else []
    if not versions.is_same(flow_data, (draft or flow).flow_data):
        authors = [*(name for name in authors if name != actor.recorded_name), actor.recorded_name]
        _next_revision(flow)
        withdraw_request(actor, flow, "the draft was changed")
    elif draft is None or draft.base_version == base_version:
        return draft
    if versions.is_same(flow_data, flow.flow_data):
        Draft.objects.filter(flow=flow).delete()
        return None
    draft = Draft(flow=flow, flow_data=flow_data, base_version=_latest_like(flow, base_version), authors=authors)
    draft.save()
    return draft


def _latest_like(flow: Flow, version: int) -> int:
    """Return the published version in place of an earlier one that has the same graph."""
    is_alike = version == flow.version or versions.is_same(versions.graph(flow, version), flow.flow_data)
    return flow.version if is_alike else version


def _next_revision(flow: Flow) -> None:
    flow.draft_revision += 1
    flow.save(update_fields=["draft_revision"])


def _set_aside(actor: Actor, flow: Flow, draft: Draft, *, unless: Any) -> None:
    if not versions.is_same(draft.flow_data, unless):
        flow.replaced_drafts.create(flow_data=draft.flow_data, authors=draft.authors, replaced_by=actor.recorded_name)
        oldest = replaced(actor, flow).values_list("pk", flat=True)[MAX_REPLACED:]
        ReplacedDraft.objects.filter(pk__in=list(oldest)).delete()
