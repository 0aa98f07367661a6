"""One item of the inbox, and answering it if it is a question."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import url_has_allowed_host_and_scheme

from flows.pages.answers import AnswerForm
from flows.pages.question_card import QuestionCard
from flows.services import access, executions
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.web import inbox
from qadra.web.pages import page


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


urlpatterns = [path("inbox/<uuid:id>/", item_detail, name="inbox-question")]
