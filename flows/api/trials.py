from uuid import UUID

from asgiref.sync import async_to_sync
from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import Field, StrictBool
from rest_framework.request import Request
from rest_framework.response import Response

from flows.api.executions import WaitParams
from flows.services import access, streams
from flows.services.trials import presenters, previews, running
from flows.services.trials.schemas import Preview, PreviewRequest, Subject, Trial
from qadra.core import db
from qadra.web.api.views import BaseView, parameters_of, reply


class TrialRequest(Subject):
    send: StrictBool = Field(False, description="Make the node's writes, and do not only show the first.")


class BaseTrialView(BaseView):
    def respond(self, trial_id: UUID, wait: float, status: int = 200) -> Response:
        if wait:
            db.release()
            async_to_sync(self.recheck.during)(streams.until_at_rest(trial_id, wait))
        return reply(presenters.trial(self.actor, trial_id), status)


class TryView(BaseTrialView):
    @extend_schema(request=TrialRequest, parameters=parameters_of(WaitParams), responses={201: Trial})
    def post(self, request: Request, id: UUID) -> Response:
        """Run one node, which need not be saved, on a past execution's state or on typed values."""
        flow, wait, body = access.flow(self.actor, id), self.query(WaitParams).wait, self.body(TrialRequest)
        return self.respond(running.start(self.actor, flow, body, send=body.send).id, wait, 201)


class TrialDetailView(BaseTrialView):
    @extend_schema(parameters=parameters_of(WaitParams), responses=Trial)
    def get(self, request: Request, id: UUID) -> Response:
        """What a trial has sent or would send, and what came of it."""
        return self.respond(access.trial(self.actor, id).id, self.query(WaitParams).wait)


class PreviewView(BaseView):
    @extend_schema(request=PreviewRequest, responses=Preview)
    def post(self, request: Request, id: UUID) -> Response:
        """Fill in templates on the state that a node would be tried on. Nothing is run."""
        access.flow(self.actor, id)
        return reply(previews.preview(self.actor, self.body(PreviewRequest)))


urlpatterns = [
    path("flows/<uuid:id>/trials", TryView.as_view()),
    path("flows/<uuid:id>/trials/preview", PreviewView.as_view()),
    path("flows/trials/<uuid:id>", TrialDetailView.as_view()),
]
