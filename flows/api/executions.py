from datetime import datetime
from functools import partial
from typing import Any, Literal
from uuid import UUID

from asgiref.sync import async_to_sync
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import Field, StrictBool
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from flows.engine.journal import MAX_SEQ
from flows.models import Execution, Question
from flows.services import access, executions, listing, presenters, search, streams
from flows.services.event_reader import EventReader
from flows.services.schemas import EventResponse, ExecutionDetail, QuestionResponse, StateAtEvent
from flows.status import AT_REST
from qadra.core import db
from qadra.core.parts import size_of
from qadra.core.schemas import RequestModel, StrictRequestModel, parse
from qadra.web.api import long_lists, sse
from qadra.web.api.formats import EventStreamRenderer
from qadra.web.api.pagination import NewestFirst
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply

MAX_WAIT_SECONDS = 3600
JSON, SSE = JSONRenderer.media_type, EventStreamRenderer.media_type


class WaitParams(RequestModel):
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for it to end or pause.")


class BaseExecutionView(BaseView):
    """Replies with one execution, after `?wait=`."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.wait = self.query(WaitParams).wait  # before anything changes

    def wait_for_rest(self, execution_id: UUID) -> None:
        if self.wait:
            db.release()
            async_to_sync(self.recheck.during)(streams.until_at_rest(execution_id, self.wait))

    def respond(self, execution_id: UUID, status: int = 200) -> Response:
        self.wait_for_rest(execution_id)
        return reply(presenters.execution(self.actor, execution_id), status)


class InputRequest(StrictRequestModel):
    input: dict[str, Any] | None = None


class ExecuteRequest(InputRequest):
    draft: StrictBool = Field(False, description="Run the draft, and not the published version. For operators.")


class ExecuteView(BaseExecutionView):
    renderer_classes = [JSONRenderer, EventStreamRenderer]

    @extend_schema(
        request=ExecuteRequest,
        parameters=[*parameters_of(WaitParams), OpenApiParameter("Idempotency-Key", location="header")],
        responses={(202, JSON): ExecutionDetail, (200, SSE): str},
    )
    def post(self, request: Request, id: UUID) -> HttpResponseBase:
        """Start a flow. With `Accept: text/event-stream` the reply streams its events."""
        flow, key = access.flow(self.actor, id), request.headers.get("Idempotency-Key")
        after, body = _last_event_id(request), self.body(ExecuteRequest)
        execution = executions.start(self.actor, flow, body.input or {}, idempotency_key=key, draft=body.draft)
        response: HttpResponseBase
        if sse.is_wanted(request):
            response = sse.respond(self.recheck, streams.follow(self.actor, execution, after=after))
        elif self.wait or key:
            response = self.respond(execution.id, 202)
        else:
            response = reply(presenters.as_started(execution), 202)
        response["Location"] = f"/api/flows/executions/{execution.id}"
        return response


class ExecutionFilter(search.Filters, PageParams):
    detail: Literal["full", "brief"] = Field("full", description="`brief` leaves out input, state, output and nodes.")


class ExecutionListView(BaseView):
    @extend_schema(
        operation_id="flows_executions_list",
        parameters=parameters_of(ExecutionFilter),
        responses=page_of(listing.ListedExecution),
    )
    def get(self, request: Request) -> HttpResponseBase:
        """Your executions. An operator's are all the tenant's. A search matches nothing that is withheld from you."""
        params = self.query(ExecutionFilter)
        # A page is chosen from the rows past the cursor's position and offset, and one more shows that it has a next.
        paginator = NewestFirst()
        cursor = paginator.decode_cursor(request)
        count = (cursor.offset if cursor else 0) + (paginator.get_page_size(request) or 0) + 1
        position = datetime.fromisoformat(str(cursor.position)) if cursor and cursor.position else None
        rows = search.find(self.actor, params, count=count, older_than=position)
        if params.detail == "brief":
            return self.listing(listing.summaries(self.actor, self.page(rows.defer(*presenters.LARGE_COLUMNS))))
        present, source = partial(listing.executions, self.actor), Execution.objects.defer("flow_snapshot")
        return self.long_listing(rows, present, size=presenters.execution_size(), source=source)


class ExecutionDetailView(BaseExecutionView):
    @extend_schema(parameters=parameters_of(WaitParams), responses=ExecutionDetail)
    def get(self, request: Request, id: UUID) -> Response:
        if self.wait and access.execution(self.actor, id).status in AT_REST:
            self.wait = 0
        return self.respond(id)


class AnswerRequest(InputRequest):
    wait_id: UUID | None = None
    node_id: str | None = None


class AnswerParams(WaitParams):
    detail: Literal["full", "none"] = Field("full", description="With `none`, the reply is an empty 204.")


class AnswerView(BaseExecutionView):
    @extend_schema(
        request=AnswerRequest, parameters=parameters_of(AnswerParams), responses={200: ExecutionDetail, 204: None}
    )
    def post(self, request: Request, id: UUID) -> Response:
        """Answer a question. If several wait, name one."""
        params, answer = self.query(AnswerParams), self.body(AnswerRequest)
        execution = access.execution(self.actor, id)
        executions.answer(self.actor, execution, answer.input or {}, wait_id=answer.wait_id, node_id=answer.node_id)
        if params.detail == "none":
            self.wait_for_rest(id)
            return Response(status=204)
        return self.respond(id)


class CancelExecutionView(BaseExecutionView):
    @extend_schema(request=None, responses=ExecutionDetail)
    def post(self, request: Request, id: UUID) -> Response:
        """Cancel an execution and its children. 409 if it has ended."""
        executions.cancel(self.actor, access.execution(self.actor, id))
        return self.respond(id)


class EventParams(RequestModel):
    after: int = Field(0, ge=0, le=MAX_SEQ, description="The last `seq` that you have. `Last-Event-ID` overrides it.")
    detail: Literal["full", "brief"] = Field("full", description="`brief` leaves out large values, and names them.")


class EventListParams(EventParams):
    limit: int = Field(0, ge=0, description="How many to give, with a `next` for the rest. By default, all.")


class EventListView(BaseView):
    renderer_classes = [JSONRenderer, EventStreamRenderer]

    @extend_schema(
        parameters=parameters_of(EventListParams), responses={(200, JSON): page_of(EventResponse), (200, SSE): str}
    )
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        """An execution's events, oldest first. With `Accept: text/event-stream` they stream until it is at rest."""
        execution, params = access.execution(self.actor, id), self.query(EventListParams)
        after, brief = _last_event_id(request) or params.after, params.detail == "brief"
        if sse.is_wanted(request):
            return sse.respond(self.recheck, streams.follow(self.actor, execution, after=after, brief=brief))
        if params.limit:  # or a client that keeps sending the header would get one page for ever
            after = max(after, params.after)
        _, last = streams.status_and_seq(id)
        through = min(after + params.limit, last) if params.limit else last
        next_link = replace_query_param(request.build_absolute_uri(), "after", through) if through < last else None
        parts = EventReader(self.actor, execution, after=after, brief=brief).parts(through=through)
        return long_lists.respond(self.recheck, parts, next_link)


class StateParams(RequestModel):
    seq: int = Field(ge=0, le=MAX_SEQ)


class StateView(BaseView):
    @extend_schema(parameters=parameters_of(StateParams), responses=StateAtEvent)
    def get(self, request: Request, id: UUID) -> Response:
        """The state as it stood just after an event."""
        return reply(presenters.state_at(self.actor, access.execution(self.actor, id), self.query(StateParams).seq))


class QuestionListView(BaseView):
    @extend_schema(parameters=parameters_of(PageParams), responses=page_of(QuestionResponse))
    def get(self, request: Request) -> HttpResponseBase:
        """The questions that wait for you."""
        return self.long_listing(
            access.questions(self.actor),
            partial(presenters.questions, self.actor),
            size=size_of("prompt", "fields", "details"),
            source=presenters.with_execution(Question.objects.all()),
        )


def _last_event_id(request: Request) -> int:
    return parse(EventParams, {"after": request.headers.get("Last-Event-ID") or 0}).after
