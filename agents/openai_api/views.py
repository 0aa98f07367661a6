"""The routes under /v1, which offer a member's agents and flows as models in OpenAI's protocol."""

from contextlib import suppress
from typing import Any

from asgiref.sync import async_to_sync
from django.conf import settings
from django.http import HttpResponseBase, JsonResponse
from django.urls import path
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from agents.openai_api import names, schemas, starting
from agents.openai_api.completions import Completion
from flows.models import Flow
from flows.services import streams
from qadra.core import correlation, db
from qadra.core.errors import NotFound
from qadra.core.jsonvalues import clean_text
from qadra.web.api import sse
from qadra.web.api.authentication import BearerAuthentication
from qadra.web.api.formats import EventStreamRenderer
from qadra.web.api.views import BaseView

AGENT_GRACE_SECONDS = 5
"""How long past its time limit a run is waited for, so that one which meets the limit is reported as failed."""
CLIENT_TIMEOUT_SHARE = 0.8


class OpenAiView(BaseView):
    """These routes take no session, and are described by OpenAI's schema rather than by Qadra's."""

    authentication_classes = [BearerAuthentication]
    renderer_classes = [JSONRenderer, EventStreamRenderer]
    schema = None


class ModelListView(OpenAiView):
    def get(self, request: Request) -> Response:
        return Response({"object": "list", "data": [model.as_json(self.actor) for model in names.offered(self.actor)]})


class ModelDetailView(OpenAiView):
    def get(self, request: Request, name: str) -> Response:
        model = self._find(clean_text(name), has_slash=request.path.endswith("/"))
        if isinstance(flow := model.target, Flow) and (flow.has_errors or not flow.is_active):
            raise names.not_found(f'the flow "{flow}" {"has errors" if flow.is_active else "is not active"}')
        return Response(model.as_json(self.actor))

    def _find(self, name: str, *, has_slash: bool) -> names.Model:
        """Find a model. The slash that the middleware took off the path may be the end of a flow's name."""
        if has_slash:
            with suppress(NotFound):
                return names.find(self.actor, f"{name}/")
        return names.find(self.actor, name)


class CompletionView(OpenAiView):
    def post(self, request: Request) -> HttpResponseBase:
        body = schemas.parse_request(dict(request.data))
        started = starting.start(self.actor, body, request.headers.get("Idempotency-Key"))
        site = settings.QADRA_URL or request.build_absolute_uri("/").removesuffix("/")
        completion = Completion(actor=self.actor, request=body, started=started, site=site, ids=correlation.current())
        seconds = settings.QADRA_AGENT_SECONDS + (AGENT_GRACE_SECONDS if started.execution.is_agent_run else 0)
        if body.stream:
            return sse.respond(self.recheck, completion.batches(seconds), frame=completion.frame, keep_alive_seconds=0)
        started.drive()
        db.release()
        waiting = streams.until_at_rest(started.execution.id, _before_client_timeout(request, seconds))
        async_to_sync(self.recheck.during)(waiting)
        if refusal := self.recheck.check():
            raise refusal
        return JsonResponse(completion.whole())

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Response:
        """Forbid the client's own retries, which it also makes when a successful response breaks off."""
        response = super().finalize_response(request, response, *args, **kwargs)
        response["X-Should-Retry"] = "false"
        return response


def _before_client_timeout(request: Request, seconds: float) -> float:
    """Shorten a wait to fit the timeout that the official client states. If that passed, it would start all over."""
    with suppress(ValueError):
        if (timeout := float(request.headers.get("X-Stainless-Read-Timeout", ""))) > 0:
            return min(seconds, timeout * CLIENT_TIMEOUT_SHARE)
    return seconds


urlpatterns = [
    path("models", ModelListView.as_view()),
    path("models/<path:name>", ModelDetailView.as_view()),
    path("chat/completions", CompletionView.as_view()),
]
