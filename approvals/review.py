"""Deciding several approvals at once, on a page that shows each of them in full."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from approvals import access, inbox, outcomes, requests
from approvals.models import Approval, ApprovalStatus
from approvals.pages import PostedDecision
from flows.pages import listing
from flows.pages.inbox_lists import MAX_PAGE_SIZE
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, QadraError
from qadra.core.jsonvalues import clean
from qadra.core.schemas import RequestModel, parse
from qadra.web.pages import page, way_back

MAX_APPROVALS = MAX_PAGE_SIZE


class Choice(RequestModel):
    id: list[UUID]


@dataclass(frozen=True)
class Result:
    state: Literal["done", "late", "refused"]
    text: str = ""
    is_worrying: bool = False


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@page
def review(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Show the approvals that the address names, or decide those that the form of that page sends."""
    back = way_back(request.GET.get("next", ""))
    ids = _chosen((request.POST if request.method == "POST" else request.GET).getlist("id"))
    if not ids:
        messages.warning(request, "No approval was chosen, so nothing was decided.")
        return redirect(back)
    if "decision" in request.POST:
        return render(request, "approvals/reviewed.html", {**_decide_all(request, actor, ids), "back": back})
    found = {item.id: item.subject for item in inbox.Waiting().items(actor, ids)}
    cards = [(id, found[id]) for id in ids if id in found]
    context = {"cards": cards, "gone": len(ids) - len(cards), "comment": request.POST.get("comment", ""), "back": back}
    return render(request, "approvals/review.html", context)


def _chosen(values: list[str]) -> list[UUID]:
    if len(values) > MAX_APPROVALS:
        raise Invalid(f"at most {MAX_APPROVALS} approvals can be decided at once, and {len(values)} were chosen")
    return list(dict.fromkeys(parse(Choice, {"id": values}).id))


def _decide_all(request: HttpRequest, actor: Actor, ids: list[UUID]) -> dict[str, object]:
    """Decide each in a transaction of its own, so that one refusal neither undoes nor holds up the others."""
    posted = parse(PostedDecision, clean(request.POST.dict()))
    wanted = posted.status
    visible = set(listing.among(access.approvals(actor), ids).values_list("pk", flat=True))
    unknown = Result("refused", "there is no such approval.")
    results = {id: _decide(actor, id, wanted, posted.comment) if id in visible else unknown for id in ids}
    done = [id for id, result in results.items() if result.state == "done"]
    for id, outcome in outcomes.describe(actor, list(Approval.objects.filter(pk__in=done))).items():
        results[id] = Result("done", outcome.sentence, is_worrying=outcome.tone in ("warning", "danger"))
    titles = inbox.titles(visible)
    hidden = inbox.Decided().withheld(actor, ids)
    return {
        "verb": wanted.value,
        "counts": Counter(result.state for result in results.values()),
        "results": [(id, "" if id in hidden else titles.get(id), result) for id, result in results.items()],
    }


def _decide(actor: Actor, id: UUID, wanted: ApprovalStatus, comment: str | None) -> Result:
    try:
        requests.decide(actor, id, approve=wanted == ApprovalStatus.APPROVED, comment=comment)
    except QadraError as error:
        own = access.decisions_by(actor).filter(approval=id).first()
        if own is None or own.status != wanted:
            is_late = error.code == "already_decided" and own is None
            return Result("late" if is_late else "refused", f"{error.message}.")
        # Otherwise the form was sent twice, and the member may never see the first reply.
    return Result("done")


urlpatterns = [path("inbox/review/", review, name="approval-review")]
