"""One item of the inbox, answering it if it is a question, and the cards that an open page asks for."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_GET
from pydantic import Field

from flows.pages.answers import AnswerForm, labelled_answer, labelled_post
from flows.pages.question_card import QuestionCard
from flows.services import access, executions
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.core.schemas import RequestModel, parse
from qadra.web import cards, inbox
from qadra.web.cards import Receipt
from qadra.web.pages import page, way_back

MAX_CARDS = 50


class CardsParams(RequestModel):
    others: list[UUID] = Field(alias="with", max_length=MAX_CARDS - 1)
    shown: list[str] = Field(max_length=MAX_CARDS)
    """The versions that the page has already, which are left out of the reply."""


@require_GET
@page
def card_list(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    """Draw several cards. The first one's id is in the path, where it chooses among the member's tenants."""
    params = parse(CardsParams, {name: request.GET.getlist(name) for name in ("with", "shown")})
    found = cards.of(actor, ids := {id, *params.others})
    changed = [card for card in found.values() if card.version not in params.shown]
    return cards.fragment(request, changed, gone=ids - found.keys())


@page
def item_detail(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    card = cards.of(actor, [id]).get(id)
    if card and card.was_asked:
        if request.method == "POST" and isinstance(card, QuestionCard):
            return _answer(request, card)
        return cards.show(request, card)
    if cards.wants_fragment(request):
        return cards.fragment(request, [card] if card else [], gone=[] if card else [id], status=409)
    if item := next(inbox.items(actor, [id]), None):
        return render(request, "inbox/one.html", {"template": item.template, "subject": item.subject})
    # With the question out of sight there are no labels, and the number of an option would mean nothing.
    posted = (str(text) for name, text in request.POST.items() if name.startswith(f"{AnswerForm.prefix}-"))
    typed = [text for text in posted if text and not text.isdigit()]
    return render(request, "inbox/one.html", {"typed": typed}, status=409 if request.method == "POST" else 404)


def _answer(request: HttpRequest, card: QuestionCard) -> HttpResponse:
    actor, status = card.actor, 400
    form = AnswerForm(actor, card.question, request.POST, request.FILES)
    is_sent = False
    if card.is_open and form.is_valid():
        try:
            execution = access.execution(actor, card.question.execution_id)
            executions.answer(actor, execution, form.answer(), wait_id=card.id)
            is_sent = True
        except QadraError as error:
            form.add_error(None, error.message)
            status = error.status
    current = cards.of(actor, [card.id]).get(card.id)
    card = current if isinstance(current, QuestionCard) else card
    if is_sent or _repeats(card, form):
        return _confirm(request, card)
    if card.is_open:
        card.form = form
        return cards.show(request, card, status=status)
    why = "you had answered already" if card.is_mine else "the question no longer waits"
    unsent = labelled_post(card.question.fields, request.POST)
    card.receipt = Receipt("warning", f"This answer was not sent, as {why}.", unsent)
    return cards.show(request, card, status=409)


def _repeats(card: QuestionCard, form: AnswerForm) -> bool:
    """Return whether the form holds the answer that this member has given, as it does after a double tap."""
    if not (card.is_mine and card.answer is not None and form.is_valid()):
        return False
    try:
        again = executions.checked_answer(card.actor, card.asked.row, form.answer())[0]
    except QadraError:
        return False
    # Each upload gets an id of its own, so answers are compared as they read.
    return labelled_answer(card.question.fields, again) == labelled_answer(card.question.fields, card.answer)


def _confirm(request: HttpRequest, card: QuestionCard) -> HttpResponse:
    if cards.wants_fragment(request):
        card.receipt = Receipt("success", "Your answer was sent.")
        return cards.show(request, card)
    messages.success(request, f"Your answer was sent to “{card.question.flow_name}”.")
    return redirect(way_back(request.GET.get("next", "")))


urlpatterns = [
    path("inbox/<uuid:id>/", item_detail, name="inbox-question"),
    path("inbox/<uuid:id>/cards/", card_list),
]
