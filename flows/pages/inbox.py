"""The inbox: everything that waits for a member, each as a plain form."""

from itertools import islice
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from pydantic import Field

from flows.pages.answers import AnswerForm
from flows.pages.questions import QuestionCard
from flows.services import access, executions
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.core.schemas import RequestModel, parse
from qadra.web import inbox
from qadra.web.pages import page

PAGE_SIZE = 20


class InboxParams(RequestModel):
    page: int = Field(1, ge=1, le=100_000)


@page
def item_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    number = parse(InboxParams, {"page": request.GET.get("page", 1)}).page
    items = list(islice(inbox.items(actor), (number - 1) * PAGE_SIZE, number * PAGE_SIZE + 1))
    context = {"items": items[:PAGE_SIZE], "newer": number - 1, "older": number + 1 if items[PAGE_SIZE:] else None}
    return render(request, "inbox/list.html", context)


@never_cache
@page
def item_count(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Tell the top bar of an open page how many items wait now."""
    return JsonResponse({"count": inbox.count(actor)})


@page
def item_detail(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    item = next(inbox.items(actor, [id]), None)
    if item is None:
        typed = [text for name, text in request.POST.items() if name.startswith(f"{AnswerForm.prefix}-") and text]
        return render(request, "inbox/one.html", {"typed": typed}, status=409 if request.method == "POST" else 404)
    if request.method != "POST" or not isinstance(card := item.subject, QuestionCard):
        return render(request, "inbox/one.html", {"item": item})
    card.form, status = AnswerForm(actor, card.question, request.POST, request.FILES), 400
    if card.form.is_valid():
        try:
            execution = access.execution(actor, card.question.execution_id)
            executions.answer(actor, execution, card.form.answer(), wait_id=id)
        except QadraError as error:
            card.form.add_error(None, error.message)
            status = error.status
        else:
            messages.success(request, f"Your answer was sent to “{card.question.flow_name}”.")
            back = request.GET.get("next", "")
            return redirect(back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else "inbox")
    return render(request, "inbox/one.html", {"item": item}, status=status)


urlpatterns = [
    path("inbox/", item_list, name="inbox"),
    path("inbox/count/", item_count, name="inbox-count"),
    path("inbox/<uuid:id>/", item_detail, name="inbox-question"),
]
