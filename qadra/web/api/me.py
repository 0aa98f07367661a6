from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from qadra.core.schemas import ResponseModel
from qadra.web.api.views import BaseView, reply


class MeResponse(ResponseModel):
    user: str | None
    tenant: str
    roles: list[str]


class MeView(BaseView):
    @extend_schema(responses=MeResponse)
    def get(self, request: Request) -> Response:
        """Who these credentials stand for, with the roles that theirs imply."""
        return reply(MeResponse(user=self.actor.name, tenant=self.actor.tenant.name, roles=sorted(self.actor.roles)))
