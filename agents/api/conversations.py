from functools import partial
from uuid import UUID

from asgiref.sync import async_to_sync
from django.conf import settings
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from agents import access
from agents.chat import conversations, presenters, streaming
from agents.chat.schemas import ConversationDetail, ConversationResponse, MessageResponse, NewConversation, NewMessage
from agents.models.conversations import Message
from flows.engine import local
from flows.services import streams
from qadra.core import db
from qadra.core.parts import size_of
from qadra.web.api import sse
from qadra.web.api.formats import EventStreamRenderer
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply

JSON, SSE = JSONRenderer.media_type, EventStreamRenderer.media_type


class ConversationListView(BaseView):
    @extend_schema(
        operation_id="conversations_list", parameters=parameters_of(PageParams), responses=page_of(ConversationResponse)
    )
    def get(self, request: Request) -> Response:
        """Your conversations. Nobody else can see them."""
        return self.listing([presenters.conversation(row) for row in self.page(access.conversations(self.actor))])

    @extend_schema(request=NewConversation, responses={201: ConversationResponse})
    def post(self, request: Request) -> Response:
        """Start one with the assistant, or pinned to a flow or an agent."""
        return reply(presenters.conversation(conversations.create(self.actor, self.body(NewConversation))), 201)


class ConversationDetailView(BaseView):
    @extend_schema(responses=ConversationDetail)
    def get(self, request: Request, id: UUID) -> Response:
        return reply(presenters.detail(self.actor, access.conversation(self.actor, id)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Its messages go with it. Its runs and executions stay, and stay private. An unfinished reply stops."""
        conversations.delete(self.actor, access.conversation(self.actor, id))
        return Response(status=204)


class ReplyingView(BaseView):
    renderer_classes = [JSONRenderer, EventStreamRenderer]

    def respond(self, pending: conversations.PendingReply) -> HttpResponseBase:
        """Stream a reply, or return it once it has ended or paused."""
        if sse.is_wanted(self.request):
            return sse.respond(self.recheck, streaming.events(self.actor, pending))
        db.release()
        if (execution := pending.execution).is_agent_run:
            self.recheck.wait_for(local.drive(execution.id))
        else:
            async_to_sync(self.recheck.during)(streams.until_at_rest(execution.id, settings.QADRA_AGENT_SECONDS))
        return reply(presenters.message(self.actor, pending.message.conversation, pending.message.id), 201)


class MessageListView(ReplyingView):
    @extend_schema(
        operation_id="conversations_messages_list",
        parameters=parameters_of(PageParams),
        responses={(200, JSON): page_of(MessageResponse)},
    )
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        return self.long_listing(
            access.conversation(self.actor, id).messages.all(),
            partial(presenters.messages, self.actor),
            size=size_of("content", "unscrubbed", "run__outcome", "run__trace"),
            source=Message.objects.select_related("run"),
        )

    @extend_schema(
        request=NewMessage,
        parameters=[OpenApiParameter("Idempotency-Key", location="header")],
        responses={(201, JSON): MessageResponse, (200, SSE): str},
    )
    def post(self, request: Request, id: UUID) -> HttpResponseBase:
        """Send a message, and get its reply. With `Accept: text/event-stream` the reply streams."""
        conversation, key = access.conversation(self.actor, id), request.headers.get("Idempotency-Key")
        return self.respond(conversations.send(self.actor, conversation, self.body(NewMessage), key=key))


class MessageDetailView(BaseView):
    @extend_schema(responses=MessageResponse)
    def get(self, request: Request, id: UUID, message_id: UUID) -> Response:
        return reply(presenters.message(self.actor, access.conversation(self.actor, id), message_id))


class StopMessageView(BaseView):
    @extend_schema(request=None, responses=MessageResponse)
    def post(self, request: Request, id: UUID, message_id: UUID) -> Response:
        """Stop a reply, and the executions that it started. 409 if all have ended."""
        conversation = access.conversation(self.actor, id)
        conversations.stop(self.actor, presenters.message(self.actor, conversation, message_id))
        return reply(presenters.message(self.actor, conversation, message_id))


class RetryMessageView(ReplyingView):
    @extend_schema(request=None, responses={(201, JSON): MessageResponse, (200, SSE): str})
    def post(self, request: Request, id: UUID, message_id: UUID) -> HttpResponseBase:
        """Send the message of the latest reply again, if that failed, and get the new reply. It can stream too."""
        conversation = access.conversation(self.actor, id)
        failed = presenters.message(self.actor, conversation, message_id)
        return self.respond(conversations.retry(self.actor, conversation, failed))
