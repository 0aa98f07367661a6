"""Drafts, and requests to publish them, as the API and `--json` show them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from flows.models import Draft, Flow, PublishRequest
from flows.services import deciders, publish_requests, publishing, versions
from flows.services.difference import GraphDifference
from flows.services.schemas import FlowResponse, OptionalText
from qadra.core.actors import APPROVER, Actor
from qadra.core.schemas import ResponseModel

Status = PublishRequest.Status


class PublishRequestResponse(ResponseModel):
    id: UUID
    flow_id: UUID
    flow_name: str
    status: Literal["pending", "approved", "rejected", "withdrawn"]
    revision: int
    digest: str = Field(description="The SHA-256 of the one graph that it is for.")
    difference: GraphDifference
    failed_tests: list[str]
    note: str
    restores: int | None = Field(description="For a rollback, the version to go back to.")
    requested_by: str
    not_by: list[str] = Field(description="Those who wrote the draft or asked for it. They may not decide.")
    can_decide: bool
    problem: str | None = Field(description="Why nobody can decide it now.")
    decided_by: OptionalText
    decided_at: datetime | None
    comment: str
    version: int | None = Field(description="The version that its approval made.")
    created_at: datetime


class DraftResponse(ResponseModel):
    flow_id: UUID
    flow_data: dict[str, Any] = Field(description="The published graph, unless it `has_changes`.")
    revision: int
    has_changes: bool
    version: int = Field(description="The published version.")
    base_version: int = Field(description="The version that it was made from.")
    is_behind: bool = Field(description="Another graph has been published since, which publishing this would undo.")
    base_flow_data: dict[str, Any] | None = Field(description="If it is behind, the graph of `base_version`.")
    requires_approval: bool
    authors: list[str]
    updated_by: str | None
    updated_at: datetime | None
    request: PublishRequestResponse | None = Field(description="The pending or rejected request for this revision.")


class ReplacedDraftResponse(ResponseModel):
    id: UUID
    flow_data: dict[str, Any]
    authors: list[str]
    replaced_by: str
    created_at: datetime = Field(description="When it was replaced.")


class PublishResponse(FlowResponse):
    outcome: Literal["published", "requested", "unchanged"]
    request: PublishRequestResponse | None


def draft(actor: Actor, flow: Flow, row: Draft | None) -> DraftResponse:
    base_version = row.base_version if row else flow.version
    asked = publish_requests.visible(actor).filter(flow=flow, revision=flow.draft_revision).order_by("-created_at")
    latest = asked.first() if row and flow.requires_approval else None
    return DraftResponse(
        flow_id=flow.id,
        flow_data=(row or flow).flow_data,
        revision=flow.draft_revision,
        has_changes=row is not None,
        version=flow.version,
        base_version=base_version,
        is_behind=base_version != flow.version,
        base_flow_data=versions.graph(flow, base_version) if base_version != flow.version else None,
        requires_approval=flow.requires_approval,
        authors=row.authors if row else [],
        updated_by=row.authors[-1] if row else None,
        updated_at=row.updated_at if row else None,
        request=request(actor, latest) if latest and latest.status != Status.WITHDRAWN else None,
    )


def result(actor: Actor, result: publishing.Result) -> PublishResponse:
    asked = request(actor, result.request) if result.request else None
    return PublishResponse(**dict(FlowResponse.model_validate(result.flow)), outcome=result.outcome, request=asked)


def request(actor: Actor, row: PublishRequest) -> PublishRequestResponse:
    return requests(actor, [row])[0]


def requests(actor: Actor, rows: Sequence[PublishRequest]) -> list[PublishRequestResponse]:
    waiting = {
        row.id: deciders.Addressees(role=APPROVER, is_approval=True, not_by=row.not_by)
        for row in rows
        if row.status == Status.PENDING
    }
    problems = deciders.Roster(actor.tenant).problems(waiting)
    return [
        PublishRequestResponse.model_validate(
            vars(row)
            | {"flow_name": row.flow.name, "problem": problems.get(row.id)}
            | {"can_decide": row.id in waiting and publish_requests.is_put_to(actor, row)}
        )
        for row in rows
    ]
