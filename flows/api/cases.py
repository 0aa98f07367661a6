from datetime import datetime
from functools import partial
from typing import Any, Self
from uuid import UUID

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from pydantic import Field, StrictBool
from rest_framework.request import Request
from rest_framework.response import Response

from flows.engine.creation import Snapshot
from flows.models import SavedCase
from flows.services import access
from flows.services.cases import comparison, recording, store
from flows.services.cases.format import Case, CaseName
from qadra.core import db
from qadra.core.errors import Conflict
from qadra.core.parts import size_of
from qadra.core.schemas import ResponseModel, StrictRequestModel
from qadra.web.api.views import BaseView, page_of, reply


class CaseResponse(ResponseModel):
    id: UUID
    flow_id: UUID
    name: str
    source: str = Field(description="`recorded` or `made_up`.")
    content: dict[str, Any] = Field(description="The case, as a flow's file holds it.")
    ignored: list[str] = Field(description="The places that it does not check, such as `output.sent_at`.")
    created_at: datetime

    @classmethod
    def from_row(cls, row: SavedCase) -> Self:
        case = Case.model_validate(row.content)
        return cls.model_validate({**vars(row), "source": case.source, "ignored": case.expect.ignore})


class CaseListView(BaseView):
    @extend_schema(responses=page_of(CaseResponse))
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        """A flow's test cases."""
        rows = store.saved(self.actor, access.flow(self.actor, id)).reverse()
        return self.long_listing(rows, partial(map, CaseResponse.from_row), size=size_of("content"), is_paged=False)

    @extend_schema(request=Case, responses={201: CaseResponse})
    def post(self, request: Request, id: UUID) -> Response:
        """Add a case that was written out."""
        return reply(CaseResponse.from_row(store.add(self.actor, access.flow(self.actor, id), self.body(Case))), 201)


class CaseDetailView(BaseView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID, case_id: UUID) -> Response:
        store.delete(self.actor, access.flow(self.actor, id), case_id)
        return Response(status=204)


class RunCasesRequest(StrictRequestModel):
    flow_data: dict[str, Any] | None = Field(None, description="A graph to try in place of the saved one.")
    strict: StrictBool = Field(False, description="Fail a case if a node would send something else than it recorded.")


class RunCasesView(BaseView):
    @extend_schema(request=RunCasesRequest, responses=comparison.CaseReport)
    def post(self, request: Request, id: UUID) -> Response:
        """Replay a flow's cases. It calls no model or service, and writes nothing."""
        flow = access.flow(self.actor, id)
        cases, body = store.cases(self.actor, flow), self.body(RunCasesRequest)
        db.release()
        snapshot = Snapshot(name=flow.name, flow_data=flow.flow_data if body.flow_data is None else body.flow_data)
        return reply(comparison.run(snapshot, cases, strict=body.strict, earlier=flow.flow_data))


class SaveCaseRequest(StrictRequestModel):
    name: CaseName | None = None


class SaveCaseView(BaseView):
    @extend_schema(request=SaveCaseRequest, responses={201: CaseResponse})
    def post(self, request: Request, id: UUID) -> Response:
        """Save a completed or failed execution as a case of its flow."""
        execution = access.execution(self.actor, id)
        case = recording.record(self.actor, execution, self.body(SaveCaseRequest).name)
        if execution.flow is None:
            raise Conflict("this execution is of no saved flow; use `qadra flow save-test ID --file FILE`")
        return reply(CaseResponse.from_row(store.add(self.actor, execution.flow, case)), 201)
