"""Connections, and the tenant's default model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from drf_spectacular.utils import extend_schema
from pydantic import Field, RootModel
from rest_framework.request import Request
from rest_framework.response import Response

from qadra import connections
from qadra.connections import access, editing, kinds
from qadra.connections.schemas import ConnectionChanges, ConnectionTestResult, NewConnection
from qadra.core.actors import ADMIN, Actor
from qadra.core.encryption import UnreadableSecret
from qadra.core.errors import Invalid
from qadra.core.models import Connection
from qadra.core.schemas import ResponseModel, StrictRequestModel
from qadra.llm import resolution, setup
from qadra.llm.resolution import Price
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply


class ConnectionResponse(ResponseModel):
    name: str
    kind: str


class NewModel(setup.NewModelConnection):
    kind: Literal["model"]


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


class OAuthResponse(ResponseModel):
    token_url: str
    client_id: str
    scope: str
    authorize_url: str


class ConnectionDetail(ResponseModel):
    """A connection of any kind but `model`."""

    name: str
    kind: str
    address: str = Field(description="What may be shown of its URL. Its secrets are never shown.")
    roles: list[str]
    tables: list[str]
    options: dict[str, Any]
    rate: str
    trusted_source: bool
    may_edit: bool = Field(description="If not, `plain`, `oauth` and `warnings` are empty.")
    plain: list[str]
    oauth: OAuthResponse | None
    warnings: list[str]

    @classmethod
    def of(cls, actor: Actor, connection: Connection, notes: Sequence[str] = ()) -> "ConnectionDetail":
        names = ("name", "kind", "address", "roles", "tables", "rate", "trusted_source")
        shown: dict[str, Any] = {name: getattr(connection, name) for name in names}
        shown |= {"plain": [], "oauth": None, "warnings": []}
        if may_edit := access.may_edit(actor, connection):
            shown["warnings"] = [*notes, *connections.warnings(connection)]
            with suppress(UnreadableSecret):
                shown |= {
                    "plain": connections.plain_names(connection),
                    "oauth": connections.credentials(connection).oauth,
                }
        return cls(**shown, options=connection.options or {}, may_edit=may_edit)


# These only describe the routes. The connection's kind says which of the two forms a request or a response has.
class AnyNewConnection(RootModel[NewConnection | NewModel]): ...


class AnyConnectionChanges(RootModel[ConnectionChanges | setup.ModelConnectionChanges]): ...


class AnyConnection(RootModel[ConnectionDetail | ModelConnectionResponse]): ...


class AnyTestResult(RootModel[ConnectionTestResult | setup.TestResult]): ...


class TestRequest(StrictRequestModel):
    model: setup.ModelName | None = Field(None, description="Of a model connection. By default, the first it lists.")


class ConnectionListView(BaseView):
    @extend_schema(parameters=parameters_of(PageParams), responses=page_of(ConnectionResponse))
    def get(self, request: Request) -> Response:
        """The connections that you may use."""
        usable = (row for row in self.page(self.actor.tenant.connections.all()) if connections.may_use(self.actor, row))
        return self.listing([ConnectionResponse.model_validate(row) for row in usable])

    @extend_schema(request=AnyNewConnection, responses={201: AnyConnection})
    def post(self, request: Request) -> Response:
        """Add a connection. Unless you are the system administrator, its addresses must be public ones."""
        self.actor.require(ADMIN, to="add a connection")
        if dict(request.data).get("kind") == kinds.MODEL:
            return reply(ModelConnectionResponse.of(setup.add(self.actor, self.body(NewModel))), 201)
        return reply(ConnectionDetail.of(self.actor, editing.add(self.actor, self.body(NewConnection))), 201)


class ConnectionDetailView(BaseView):
    @extend_schema(operation_id="connections_detail", responses=AnyConnection)
    def get(self, request: Request, name: str) -> Response:
        """A connection's settings, for admins."""
        self.actor.require(ADMIN, to="see a connection's settings")
        if (connection := connections.named(self.actor.tenant.pk, name)).kind == kinds.MODEL:
            return reply(ModelConnectionResponse.of(connection))
        return reply(ConnectionDetail.of(self.actor, connection))

    @extend_schema(request=AnyConnectionChanges, responses=AnyConnection)
    def patch(self, request: Request, name: str) -> Response:
        """Change a connection, but not its name or kind. Only the system administrator can change one of theirs."""
        if access.editable(self.actor, name).kind == kinds.MODEL:
            changed = setup.change(self.actor, name, self.body(setup.ModelConnectionChanges))
            return reply(ModelConnectionResponse.of(changed))
        draft = editing.draft_change(self.actor, name, self.body(ConnectionChanges))
        return reply(ConnectionDetail.of(self.actor, editing.commit(self.actor, draft), draft.notes))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        editing.remove(self.actor, name)
        return Response(status=204)


class ConnectionTestView(BaseView):
    @extend_schema(request=TestRequest, responses=AnyTestResult)
    def post(self, request: Request, name: str) -> Response:
        """Try a connection, or ask one of its models for a word. 502 with the cause if it fails."""
        self.actor.require(ADMIN, to="test a connection")
        connection, model = connections.named(self.actor.tenant.pk, name), self.body(TestRequest).model
        if connection.kind == kinds.MODEL:
            return reply(setup.test(self.actor, f"{name}:{model}" if model else name))
        if model:
            raise Invalid(f'"model" is for a model, and the connection "{name}" is of the kind "{connection.kind}"')
        return reply(editing.test(self.actor, name))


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
