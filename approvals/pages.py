"""Deciding from a page. The inbox and the admin post the same form here."""

from typing import Literal
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from approvals import requests
from qadra.core.actors import Actor
from qadra.core.errors import Conflict
from qadra.core.jsonvalues import clean
from qadra.core.schemas import parse
from qadra.web.pages import page


class PostedDecision(requests.Decision):
    decision: Literal["approve", "reject"]
    next: str = ""


@require_POST
@page
def decide(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    posted = parse(PostedDecision, clean(request.POST.dict()))
    try:
        approval = requests.decide(actor, id, approve=posted.decision == "approve", comment=posted.comment)
        messages.success(request, f"You {'approved' if posted.decision == 'approve' else 'rejected'} “{approval}”.")
    except Conflict as error:
        messages.warning(request, f"Nothing was changed: {error.message}.")
    is_own_page = posted.next.startswith("/") and url_has_allowed_host_and_scheme(posted.next, None)
    return redirect(posted.next if is_own_page else "inbox")
