from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from qadra import connections
from qadra.core.schemas import ResponseModel
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply


class MeResponse(ResponseModel):
    user: str | None
    tenant: str
    roles: list[str]


class ConnectionResponse(ResponseModel):
    name: str
    kind: str


class MeView(BaseView):
    @extend_schema(responses=MeResponse)
    def get(self, request: Request) -> Response:
        """Who these credentials stand for, with the roles that theirs imply."""
        return reply(MeResponse(user=self.actor.name, tenant=self.actor.tenant.name, roles=sorted(self.actor.roles)))


class ConnectionListView(BaseView):
    @extend_schema(parameters=parameters_of(PageParams), responses=page_of(ConnectionResponse))
    def get(self, request: Request) -> Response:
        """The connections that you may use."""
        usable = (row for row in self.page(self.actor.tenant.connections.all()) if connections.may_use(self.actor, row))
        return self.listing([ConnectionResponse.model_validate(row) for row in usable])
