from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from flows.notices import channels, webhooks
from flows.notices.schemas import AddedHook, DeliveryResponse, HookChanges, HookResponse, NewHook
from qadra.core import db
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply


class HookListView(BaseView):
    @extend_schema(
        operation_id="notices_hooks_list", parameters=parameters_of(PageParams), responses=page_of(HookResponse)
    )
    def get(self, request: Request) -> Response:
        """The webhooks that are told when something waits or fails."""
        return self.listing([HookResponse.model_validate(hook) for hook in self.page(webhooks.hooks(self.actor))])

    @extend_schema(request=NewHook, responses={201: AddedHook})
    def post(self, request: Request) -> Response:
        """Add a webhook. Its signing secret is in this reply alone."""
        return reply(webhooks.add(self.actor, self.body(NewHook)), 201)


class HookDetailView(BaseView):
    @extend_schema(responses=HookResponse)
    def get(self, request: Request, id: UUID) -> Response:
        return reply(HookResponse.model_validate(webhooks.hook(self.actor, id)))

    @extend_schema(request=HookChanges, responses=HookResponse)
    def patch(self, request: Request, id: UUID) -> Response:
        return reply(HookResponse.model_validate(webhooks.update(self.actor, id, self.body(HookChanges))))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        webhooks.remove(self.actor, id)
        return Response(status=204)


class HookTestView(BaseView):
    @extend_schema(request=None, responses=HookResponse)
    def post(self, request: Request, id: UUID) -> Response:
        """Send it a test now. 502, with the cause, if that fails."""
        hook = webhooks.hook(self.actor, id)
        db.release()
        channels.post_test(hook)
        return reply(HookResponse.model_validate(hook))


class DeliveryListView(BaseView):
    @extend_schema(parameters=parameters_of(PageParams), responses=page_of(DeliveryResponse))
    def get(self, request: Request) -> Response:
        """Each email and webhook call of the last week, and what came of it."""
        deliveries = self.page(webhooks.deliveries(self.actor))
        return self.listing([DeliveryResponse.model_validate(delivery) for delivery in deliveries])
