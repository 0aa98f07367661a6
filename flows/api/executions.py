from typing import Any, Literal
from uuid import UUID

from asgiref.sync import async_to_sync
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import ConfigDict, Field
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from flows.engine.journal import MAX_SEQ
from flows.services import access, executions, presenters, streams
from flows.services.schemas import EventView, ExecutionView, Moment, QuestionView, WholeExecution
from flows.status import AT_REST, Status
from qadra.core import db
from qadra.core.schemas import Given, parse
from qadra.web.api import sse
from qadra.web.api.formats import EventStreamRenderer
from qadra.web.api.views import Paging, View, page_of, parameters_of, reply

MAX_WAIT_SECONDS = 3600
JSON, SSE = JSONRenderer.media_type, EventStreamRenderer.media_type


class Patience(Given):
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for it to end or pause.")


class ExecutionReply(View):
    """Replies with one execution, after `?wait=`."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.wait = self.query(Patience).wait  # before anything changes

    def show(self, execution_id: UUID, status: int = 200) -> Response:
        if self.wait:
            db.release()
            async_to_sync(streams.until_at_rest)(execution_id, self.wait)
        return reply(presenters.execution(self.actor, execution_id), status)


class Start(Given):
    model_config = ConfigDict(extra="forbid")

    input: dict[str, Any] | None = None


class Execute(ExecutionReply):
    renderer_classes = [JSONRenderer, EventStreamRenderer]

    @extend_schema(
        request=Start,
        parameters=[*parameters_of(Patience), OpenApiParameter("Idempotency-Key", location="header")],
        responses={(202, JSON): WholeExecution, (200, SSE): str},
    )
    def post(self, request: Request, id: UUID) -> HttpResponseBase:
        """Start a flow. With `Accept: text/event-stream` the reply streams its events."""
        flow, key = access.flow(self.actor, id), request.headers.get("Idempotency-Key")
        after = _resume_point(request)
        execution = executions.start(self.actor, flow, self.body(Start).input or {}, idempotency_key=key)
        response: HttpResponseBase
        if sse.is_wanted(request):
            response = sse.respond(streams.follow(self.actor, execution, after=after))
        elif self.wait or key:
            response = self.show(execution.id, 202)
        else:
            response = reply(presenters.as_started(execution), 202)
        response["Location"] = f"/api/flows/executions/{execution.id}"
        return response


class ExecutionFilter(Paging):
    flow: UUID | None = None
    status: Status | None = None
    parent: UUID | None = Field(None, description="The children of this execution.")
    children: bool = Field(True, description="False leaves out child executions.")
    detail: Literal["full", "brief"] = Field("full", description="`brief` leaves out input, state, output and nodes.")


class Executions(View):
    @extend_schema(
        operation_id="flows_executions_list",
        parameters=parameters_of(ExecutionFilter),
        responses=page_of(ExecutionView),
    )
    def get(self, request: Request) -> Response:
        """Your executions. An operator's are all the tenant's."""
        wanted = self.query(ExecutionFilter)
        found = access.executions(self.actor).filter(
            **{name: value for name in ("flow", "status", "parent") if (value := getattr(wanted, name))}
        )
        if not wanted.children:
            found = found.filter(parent=None)
        if wanted.detail == "brief":
            return self.listing(presenters.briefly(self.actor, self.page(found.defer(*presenters.LARGE_COLUMNS))))
        return self.listing(presenters.executions(self.actor, self.page(found.defer("flow_snapshot"))))


class OneExecution(ExecutionReply):
    @extend_schema(parameters=parameters_of(Patience), responses=WholeExecution)
    def get(self, request: Request, id: UUID) -> Response:
        if self.wait and access.execution(self.actor, id).status in AT_REST:
            self.wait = 0
        return self.show(id)


class Answer(Start):
    wait_id: UUID | None = None
    node_id: str | None = None


class Input(ExecutionReply):
    @extend_schema(request=Answer, parameters=parameters_of(Patience), responses=WholeExecution)
    def post(self, request: Request, id: UUID) -> Response:
        """Answer a question. If several wait, name one."""
        execution, answer = access.execution(self.actor, id), self.body(Answer)
        executions.answer(self.actor, execution, answer.input or {}, wait_id=answer.wait_id, node_id=answer.node_id)
        return self.show(id)


class Cancel(ExecutionReply):
    @extend_schema(request=None, responses=WholeExecution)
    def post(self, request: Request, id: UUID) -> Response:
        """Cancel an execution and its children. 409 if it has ended."""
        executions.cancel(self.actor, access.execution(self.actor, id))
        return self.show(id)


class After(Given):
    after: int = Field(0, ge=0, le=MAX_SEQ, description="The last `seq` that you have. `Last-Event-ID` overrides it.")


class Events(View):
    renderer_classes = [JSONRenderer, EventStreamRenderer]

    @extend_schema(parameters=parameters_of(After), responses={(200, JSON): page_of(EventView), (200, SSE): str})
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        """An execution's events, oldest first. With `Accept: text/event-stream` they stream until it is at rest."""
        execution = access.execution(self.actor, id)
        after = _resume_point(request) or self.query(After).after
        if sse.is_wanted(request):
            return sse.respond(streams.follow(self.actor, execution, after=after))
        return Response({"results": presenters.events(self.actor, execution, after=after), "next": None})


class At(Given):
    seq: int = Field(ge=0, le=MAX_SEQ)


class State(View):
    @extend_schema(parameters=parameters_of(At), responses=Moment)
    def get(self, request: Request, id: UUID) -> Response:
        """The state as it stood just after an event."""
        return reply(presenters.moment(self.actor, access.execution(self.actor, id), self.query(At).seq))


class Questions(View):
    @extend_schema(parameters=parameters_of(Paging), responses=page_of(QuestionView))
    def get(self, request: Request) -> Response:
        """The questions that wait for you."""
        return self.listing(
            presenters.questions(self.actor, self.page(presenters.with_origin(access.questions(self.actor))))
        )


def _resume_point(request: Request) -> int:
    return parse(After, {"after": request.headers.get("Last-Event-ID") or 0}).after
