"""The chat page. Its script sends messages through the API, and asks here for each reply's HTML."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from agents import access, catalog
from agents.builtin import flow_tool
from agents.chat import conversations, presenters
from agents.chat.schemas import MessageResponse
from agents.models.conversations import Conversation, Message
from agents.runs.privacy import restore
from agents.sources.sql.tools import databases
from agents.tools.contract import Caller
from approvals import access as approval_access
from approvals import presenters as approval_presenters
from approvals.cards import ApprovalCard
from approvals.models import ApprovalStatus
from flows.services import access as flow_access
from flows.status import ENDED
from qadra.core.actors import Actor
from qadra.web import inbox
from qadra.web.pages import page

MAX_LISTED = 100


@page
def new(request: HttpRequest, actor: Actor) -> HttpResponse:
    runnable = [flow.pk for flow in flow_tool.runnable(actor)][:MAX_LISTED]
    flows = flow_access.flows(actor).filter(pk__in=runnable).order_by("name")
    caller = Caller(actor=actor)
    pinnable = [flow for flow in flows if not any(field.required for field in flow_tool.inputs(flow))]
    reachable = [database.name for database in databases(caller) if caller.reaches(database.connection)]
    return _render(request, actor, agents=catalog.agents(actor), flows=pinnable, databases=reachable)


@page
def detail(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    conversation = access.conversation(actor, id)
    entries = _entries(actor, presenters.latest(actor, conversation))
    return _render(request, actor, conversation=conversation, partner=_partner(actor, conversation), entries=entries)


@page
def message(request: HttpRequest, actor: Actor, id: UUID, message_id: UUID) -> HttpResponse:
    [entry] = _entries(actor, [presenters.message(actor, access.conversation(actor, id), message_id)])
    return render(request, "agents/message.html", {"entry": entry})


@require_POST
@page
def delete(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    conversations.delete(actor, access.conversation(actor, id))
    return redirect("chat")


def _render(request: HttpRequest, actor: Actor, **context: Any) -> HttpResponse:
    recent = access.conversations(actor).exclude(title="").order_by("-created_at")[:MAX_LISTED]
    return render(request, "agents/chat.html", {"recent": recent, **context})


def _partner(actor: Actor, conversation: Conversation) -> str:
    if conversation.flow_id:
        flow = flow_access.flows(actor).filter(pk=conversation.flow_id).only("name", "created_by").first()
        return f"the flow {flow}" if flow else "a deleted flow"
    if conversation.agent:
        database = f", on {conversation.connection}" if conversation.connection else ""
        return f"the {conversation.agent} agent{database}"
    return "the assistant"


def _entries(actor: Actor, messages: list[MessageResponse]) -> list[dict[str, Any]]:
    """Return each message's template context. A question that this member can answer is shown as in the inbox."""
    executions = [execution for message in messages for execution in message.executions]
    waiting = [question.wait_id for execution in executions for question in execution.waiting[:MAX_LISTED]]
    items = {item.id: item for item in inbox.items(actor, waiting)}
    asked = {approval.id: message.id for message in messages if message.run for approval in message.run.approvals}
    rows = list(approval_access.approvals(actor).filter(pk__in=asked))
    cards = {approval.id: ApprovalCard(approval) for approval in approval_presenters.approvals(actor, rows)}
    questions = presenters.questions(
        list(Message.objects.filter(pk__in=list(asked.values())).defer("content", "unscrubbed"))
    )
    for approval_id, card in cards.items():
        card.approval.reason = restore(card.approval.reason, questions[asked[approval_id]])
    return [_entry(message, items, cards) for message in messages]


def _entry(message: MessageResponse, items: dict[UUID, inbox.Item], cards: dict[UUID, ApprovalCard]) -> dict[str, Any]:
    started = [
        (execution, [(question, items.get(question.wait_id)) for question in execution.waiting[:MAX_LISTED]])
        for execution in message.executions
    ]
    is_live = not ENDED.issuperset([message.status, *(execution.status for execution in message.executions)])
    requests = [
        cards[approval.id] for approval in (message.run.approvals if message.run else ()) if approval.id in cards
    ]
    is_waiting = any(card.approval.status == ApprovalStatus.PENDING for card in requests)
    return {"message": message, "started": started, "is_live": is_live, "requests": requests, "is_waiting": is_waiting}


urlpatterns = [
    path("", new, name="chat"),
    path("<uuid:id>/", detail, name="conversation"),
    path("<uuid:id>/delete/", delete, name="conversation-delete"),
    path("<uuid:id>/messages/<uuid:message_id>/", message),
]
