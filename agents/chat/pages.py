"""The chat page. Its script sends messages through the API, and asks here for each reply's HTML."""

from typing import Any
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from agents import access, catalog
from agents.builtin import flow_tool
from agents.chat import conversations, entries, presenters
from agents.models.conversations import Conversation
from agents.sources.sql.tools import databases
from agents.tools.contract import Caller
from flows.models import Flow
from flows.services import access as flow_access
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.schemas import RequestModel, parse
from qadra.web.pages import page

PAGE_SIZE = 100


class ChatParams(RequestModel):
    before: UUID | None = None
    """Show the messages that come before this one."""
    older: UUID | None = None
    """List the conversations that are older than this one."""


@page
def new(request: HttpRequest, actor: Actor) -> HttpResponse:
    flows = flow_tool.for_messages(actor)
    caller = Caller(actor=actor)
    reachable = [database.name for database in databases(caller) if caller.reaches(database.connection)]
    return _render(request, actor, agents=catalog.agents(actor), flows=flows, databases=reachable)


@page
def detail(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    conversation = access.conversation(actor, id)
    messages = presenters.latest(actor, conversation, PAGE_SIZE + 1, before=_params(request).before)
    flow = flow_access.flows(actor).filter(pk=conversation.flow_id).first() if conversation.flow_id else None
    return _render(
        request,
        actor,
        conversation=conversation,
        partner=_partner(conversation, flow),
        ignores_message=flow and not flow_tool.reads_message(flow),
        needs_no_model=conversation.flow_id and not (flow and flow_tool.uses_default_model(flow)),
        entries=entries.of(actor, conversation, messages[-PAGE_SIZE:]),
        has_earlier=len(messages) > PAGE_SIZE,
    )


@page
def message(request: HttpRequest, actor: Actor, id: UUID, message_id: UUID) -> HttpResponse:
    conversation = access.conversation(actor, id)
    [entry] = entries.of(actor, conversation, [presenters.message(actor, conversation, message_id)])
    return render(request, "agents/message.html", {"entry": entry})


@require_POST
@page
def delete(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    conversations.delete(actor, access.conversation(actor, id))
    return redirect("chat")


def _params(request: HttpRequest) -> ChatParams:
    return parse(ChatParams, request.GET.dict())


def _render(request: HttpRequest, actor: Actor, **context: Any) -> HttpResponse:
    rows = access.conversations(actor).exclude(title="").order_by("-created_at", "-pk")
    if older := _params(request).older:
        last = db.one(rows.filter(pk=older), "conversation")
        rows = rows.filter(Q(created_at__lt=last.created_at) | Q(created_at=last.created_at, pk__lt=last.pk))
    recent = list(rows[: PAGE_SIZE + 1])
    listed = {"recent": recent[:PAGE_SIZE], "older_than": recent[-2].id if recent[PAGE_SIZE:] else None}
    return render(request, "agents/chat.html", listed | context)


def _partner(conversation: Conversation, flow: Flow | None) -> str:
    if conversation.flow_id:
        return f"the flow {flow}" if flow else "a deleted flow"
    if conversation.agent:
        database = f", on {conversation.connection}" if conversation.connection else ""
        return f"the {conversation.agent} agent{database}"
    return "the assistant"


urlpatterns = [
    path("", new, name="chat"),
    path("<uuid:id>/", detail, name="conversation"),
    path("<uuid:id>/delete/", delete, name="conversation-delete"),
    path("<uuid:id>/messages/<uuid:message_id>/", message),
]
