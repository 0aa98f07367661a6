"""Requests to publish a flow, as the inbox lists them, and deciding one from its card."""

from collections.abc import Collection, Iterator
from typing import Any, Literal
from uuid import UUID

from django.contrib import messages
from django.db.models import DateTimeField, Expression, F, QuerySet, Value
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_http_methods
from pydantic import Field

from flows.models import PublishRequest
from flows.pages import publish_card
from flows.services import publish_requests
from flows.services.publish_requests import Status
from qadra.core.actors import APPROVER, Actor
from qadra.core.errors import Conflict, Forbidden
from qadra.core.invisible import escape
from qadra.core.jsonvalues import clean
from qadra.core.schemas import RequestModel, parse
from qadra.web import cards
from qadra.web.inbox import DecidedRow, Item, Listing, Source, WaitingRow
from qadra.web.pages import page, way_back


class _Requests(Listing):
    def searched(self) -> list[str | Expression]:
        return ["flow__name", "requested_by", "note"]


class Waiting(_Requests, Source):
    kind, label, flow_column = "publish", "Flows to publish", "flow__name"

    def rows(self, actor: Actor) -> QuerySet[PublishRequest]:
        rows = PublishRequest.objects.filter(
            PublishRequest.admitting(actor), tenant=actor.tenant, status=Status.PENDING
        )
        never = Value(None, output_field=DateTimeField())
        rows = rows.alias(key=F("pk"), at=F("created_at"), role=Value(APPROVER), expires_at=never)
        return rows if actor.holds(APPROVER) else rows.none()

    def present(self, actor: Actor, ids: Collection[UUID]) -> Iterator[WaitingRow]:
        return (WaitingRow(**_line(row), at=row["created_at"], has_live_card=True) for row in _read(ids))

    def items(self, actor: Actor, ids: Collection[UUID]) -> Iterator[Item]:
        for card in publish_card.of(actor, ids) if actor.holds(APPROVER) else ():
            if card.request.can_decide:
                yield Item(id=card.id, created_at=card.created_at, template=card.template, subject=card)


class Decided(_Requests):
    def rows(self, actor: Actor) -> QuerySet[PublishRequest]:
        own = PublishRequest.objects.filter(tenant=actor.tenant, decided_by=actor.recorded_name)
        return own.filter(status__in=[Status.APPROVED, Status.REJECTED]).alias(key=F("pk"), at=F("decided_at"))

    def present(self, actor: Actor, ids: Collection[UUID]) -> Iterator[DecidedRow]:
        for row in _read(ids):
            outcome = f"Version {row['version']}" if row["version"] else "Not published"
            decision = {"decision": row["status"], "comment": row["comment"], "outcome": outcome, "tone": row["status"]}
            yield DecidedRow(**_line(row), at=row["decided_at"], **decision)


def _read(ids: Collection[UUID]) -> list[dict[str, Any]]:
    asked = ("id", "flow__name", "restores", "requested_by", "created_at")
    return list(PublishRequest.objects.filter(pk__in=ids).values(*asked, "status", "comment", "version", "decided_at"))


def _line(row: dict[str, Any]) -> dict[str, Any]:
    title = publish_card.title(row["flow__name"], row["restores"])
    return {"id": row["id"], "title": title, "flow": escape(row["flow__name"]), "requester": row["requested_by"]}


class PostedReview(RequestModel):
    decision: Literal["approve", "reject"]
    comment: str = Field("", max_length=publish_requests.MAX_COMMENT_LENGTH)
    next: str = ""


@require_http_methods(["GET", "POST"])
@page
def decide(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    if request.method == "GET":  # where signing in leads, if the session had ended when the form was sent
        return redirect("inbox-question", id)
    posted = parse(PostedReview, clean(request.POST.dict()))
    try:
        decided = publish_requests.decide(actor, id, approve=posted.decision == "approve", comment=posted.comment)
    except (Conflict, Forbidden) as error:
        [card] = publish_card.of(actor, [id])
        unsent = [("Comment", posted.comment)] if posted.comment else []
        card.receipt = cards.Receipt("warning", f"Nothing was changed: {error.message}.", unsent)
        return cards.show(request, card, status=error.status)
    if cards.wants_fragment(request):
        return cards.fragment(request, publish_card.of(actor, [id]))
    outcome = f"is published as version {decided.version}" if decided.version else "was not published"
    messages.success(request, f"You {decided.status} the change, and “{decided.flow.name}” {outcome}.")
    return redirect(way_back(posted.next))


urlpatterns = [path("inbox/<uuid:id>/publish/", decide, name="publish-decide")]
