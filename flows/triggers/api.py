from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from flows.services import access as flows_access
from flows.triggers import access, editing, presenters
from flows.triggers.models import Trigger
from flows.triggers.schemas import FiringResponse, NewTrigger, TriggerChanges, TriggerResponse
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply


class BaseTriggerView(BaseView):
    def present(self, trigger: Trigger, secret: str | None = None) -> TriggerResponse:
        return presenters.trigger(self.actor, trigger, origin=self.request.build_absolute_uri("/"), secret=secret)


class TriggerListView(BaseTriggerView):
    @extend_schema(parameters=parameters_of(PageParams), responses=page_of(TriggerResponse))
    def get(self, request: Request, id: UUID) -> Response:
        """A flow's schedules, webhooks and mailbox triggers."""
        flow = flows_access.flow(self.actor, id)
        rows = self.page(access.triggers(self.actor).filter(flow=flow))
        return self.listing(presenters.triggers(self.actor, rows, origin=request.build_absolute_uri("/")))

    @extend_schema(request=NewTrigger, responses={201: TriggerResponse})
    def post(self, request: Request, id: UUID) -> Response:
        """Add a trigger. A webhook's secret is in this reply alone."""
        flow = flows_access.flow(self.actor, id)
        return reply(self.present(*editing.create(self.actor, flow, self.body(NewTrigger))), 201)


class TriggerDetailView(BaseTriggerView):
    @extend_schema(responses=TriggerResponse)
    def get(self, request: Request, id: UUID) -> Response:
        return reply(self.present(access.trigger(self.actor, id)))

    @extend_schema(request=TriggerChanges, responses=TriggerResponse)
    def patch(self, request: Request, id: UUID) -> Response:
        """Change what is given. `{"is_active": false}` pauses it."""
        trigger = access.trigger(self.actor, id)
        return reply(self.present(editing.update(self.actor, trigger, self.body(TriggerChanges))))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Delete a trigger. Its executions stay."""
        editing.delete(self.actor, access.trigger(self.actor, id))
        return Response(status=204)


class TriggerSecretView(BaseTriggerView):
    @extend_schema(request=None, responses=TriggerResponse)
    def post(self, request: Request, id: UUID) -> Response:
        """Give a webhook a new secret. The old one stops working at once."""
        return reply(self.present(*editing.renew_secret(self.actor, access.trigger(self.actor, id))))


class FiringListView(BaseView):
    @extend_schema(parameters=parameters_of(PageParams), responses=page_of(FiringResponse))
    def get(self, request: Request, id: UUID) -> Response:
        """What came of each tick, call or message of the last week, and how its execution ended."""
        firings = access.trigger(self.actor, id).firings.all()
        return self.listing(presenters.firings(self.actor, self.page(firings)))
