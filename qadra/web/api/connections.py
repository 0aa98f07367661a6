"""Connections, and the tenant's default model."""

from typing import Literal

from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from qadra import connections
from qadra.connections import editing
from qadra.core import db
from qadra.core.actors import ADMIN
from qadra.core.models import Connection
from qadra.core.schemas import ResponseModel, StrictRequestModel
from qadra.llm import resolution, setup
from qadra.llm.resolution import Price
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply


class ConnectionResponse(ResponseModel):
    name: str
    kind: str


class NewConnection(setup.NewModelConnection):
    kind: Literal["model"] = Field(description="The system administrator adds the other kinds.")


class ModelConnectionResponse(ResponseModel):
    name: str
    kind: str
    address: str = Field(description="What may be shown of its URL. Its key and headers are never shown.")
    provider: str
    models: list[str]
    prices: dict[str, Price]
    roles: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, connection: Connection) -> "ModelConnectionResponse":
        shown = {name: getattr(connection, name) for name in ("name", "kind", "address", "roles")}
        return cls(**shown, **dict(resolution.options_of(connection)), warnings=connections.warnings(connection))


class TestRequest(StrictRequestModel):
    model: setup.ModelName | None = Field(None, description="By default, the first that the connection lists.")


class ConnectionListView(BaseView):
    @extend_schema(parameters=parameters_of(PageParams), responses=page_of(ConnectionResponse))
    def get(self, request: Request) -> Response:
        """The connections that you may use."""
        usable = (row for row in self.page(self.actor.tenant.connections.all()) if connections.may_use(self.actor, row))
        return self.listing([ConnectionResponse.model_validate(row) for row in usable])

    @extend_schema(request=NewConnection, responses={201: ModelConnectionResponse})
    def post(self, request: Request) -> Response:
        """Add a model. Unless you are the system administrator, its address must be a public one."""
        self.actor.require(ADMIN, to="add a model")
        return reply(ModelConnectionResponse.of(setup.add(self.actor, self.body(NewConnection))), 201)


class ConnectionDetailView(BaseView):
    @extend_schema(operation_id="connections_detail", responses=ModelConnectionResponse)
    def get(self, request: Request, name: str) -> Response:
        """A model connection, for admins."""
        self.actor.require(ADMIN, to="see a model connection")
        found = resolution.model_connections(self.actor.tenant.pk).filter(name=name)
        return reply(ModelConnectionResponse.of(db.one(found, "model connection")))

    @extend_schema(request=setup.ModelConnectionChanges, responses=ModelConnectionResponse)
    def patch(self, request: Request, name: str) -> Response:
        """Change a model connection. Only the system administrator can change one that they added."""
        setup.editable(self.actor, name)
        return reply(
            ModelConnectionResponse.of(setup.change(self.actor, name, self.body(setup.ModelConnectionChanges)))
        )

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        editing.remove(self.actor, name)
        return Response(status=204)


class ConnectionTestView(BaseView):
    @extend_schema(request=TestRequest, responses=setup.TestResult)
    def post(self, request: Request, name: str) -> Response:
        """Ask one of a connection's models for a word. 502 with the cause if it fails."""
        self.actor.require(ADMIN, to="test a model")
        db.one(resolution.model_connections(self.actor.tenant.pk).filter(name=name), "model connection")
        model = self.body(TestRequest).model
        return reply(setup.test(self.actor, f"{name}:{model}" if model else name))


class ModelsView(BaseView):
    @extend_schema(operation_id="models_retrieve", responses=setup.ModelChoices)
    def get(self, request: Request) -> Response:
        """The tenant's default model, its fallback, and the models that you may name."""
        return reply(setup.choices(self.actor))

    @extend_schema(request=setup.DefaultModels, responses=setup.ModelChoices)
    def put(self, request: Request) -> Response:
        """Choose the default model and its fallback."""
        self.actor.require(ADMIN, to="choose the default model")
        setup.set_defaults(self.actor, self.body(setup.DefaultModels))
        return reply(setup.choices(self.actor))
