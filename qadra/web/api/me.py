from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from qadra import connections
from qadra.core.schemas import Shown
from qadra.web.api.views import Paging, View, page_of, parameters_of, reply


class Me(Shown):
    user: str | None
    tenant: str
    roles: list[str]


class UsableConnection(Shown):
    name: str
    kind: str


class MeView(View):
    @extend_schema(responses=Me)
    def get(self, request: Request) -> Response:
        """Who these credentials stand for, with the roles that theirs imply."""
        return reply(Me(user=self.actor.name, tenant=self.actor.tenant.name, roles=sorted(self.actor.roles)))


class ConnectionsView(View):
    @extend_schema(parameters=parameters_of(Paging), responses=page_of(UsableConnection))
    def get(self, request: Request) -> Response:
        """The connections that you may use."""
        usable = (row for row in self.page(self.actor.tenant.connections.all()) if connections.may_use(self.actor, row))
        return self.listing([UsableConnection.model_validate(row) for row in usable])
