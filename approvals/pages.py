"""Deciding from a page. Every card, and the admin, posts the same form here."""

from typing import Literal
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from approvals import access, inbox, requests
from approvals.cards import ApprovalCard
from approvals.models import ApprovalStatus
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Forbidden
from qadra.core.jsonvalues import clean
from qadra.core.schemas import parse
from qadra.web import cards
from qadra.web.cards import Receipt
from qadra.web.pages import page, way_back

_LEVELS = {"success": messages.SUCCESS, "info": messages.INFO, "neutral": messages.INFO}


class PostedDecision(requests.Decision):
    decision: Literal["approve", "reject"]
    next: str = ""

    @property
    def status(self) -> ApprovalStatus:
        return ApprovalStatus.APPROVED if self.decision == "approve" else ApprovalStatus.REJECTED


@require_http_methods(["GET", "POST"])
@page
def decide(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    if request.method == "GET":  # where signing in leads, if the session had ended when the form was sent
        return redirect("inbox-question", id)
    posted, refusal = parse(PostedDecision, clean(request.POST.dict())), None
    try:
        requests.decide(actor, id, approve=posted.decision == "approve", comment=posted.comment)
    except (Conflict, Forbidden) as error:
        if isinstance(error, Forbidden) and not cards.wants_fragment(request):
            raise
        refusal = None if _repeats(actor, id, posted) else error
    card = cards.of(actor, [id]).get(id)
    if cards.wants_fragment(request):
        if card is None:
            return cards.fragment(request, [], gone=[id], status=refusal.status if refusal else 200)
        if refusal:
            unsent = [("Comment", posted.comment)] if posted.comment else []
            card.receipt = Receipt("warning", f"Nothing was changed: {refusal.message}.", unsent)
        return cards.show(request, card, status=refusal.status if refusal else 200)
    if refusal:
        typed = f" Your comment was: “{posted.comment}”" if posted.comment else ""
        messages.warning(request, f"Nothing was changed: {refusal.message}.{typed}")
    elif isinstance(card, ApprovalCard):
        outcome = card.approval.outcome_summary
        level = _LEVELS.get(outcome.tone, messages.WARNING)
        # Every approval of a batch has the same title, so a sign-off is named as its row is.
        name = card.title if card.approval.tool else inbox.titles([id]).get(id, card.title)
        messages.add_message(request, level, f"You {posted.status.value} “{name}”. {outcome.sentence}")
    return redirect(way_back(posted.next))


def _repeats(actor: Actor, id: UUID, posted: PostedDecision) -> bool:
    """Return whether the actor has made this very decision, as they have after a double tap."""
    made = access.decisions_by(actor).filter(approval=id, approval__tenant=actor.tenant)
    return made.filter(status=posted.status, comment=posted.comment or "").exists()
