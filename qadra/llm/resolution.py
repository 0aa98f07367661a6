"""From the name that a node gives to the model that answers it. This uses the database."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict, Field

from qadra import connections
from qadra.connections import Credentials, kinds
from qadra.core import db
from qadra.core.errors import Invalid, did_you_mean
from qadra.core.models import Connection, Tenant
from qadra.llm.providers import OF_THE_ENVIRONMENT, PROVIDERS, Provider

ANY_MODEL = "*"
MAX_NAME_LENGTH = 300
NO_MODEL = (
    "no model is set up: an admin can add one and make it the default in the admin, under Models, "
    "or set QADRA_MODEL to provider:name, with that provider's key or base URL"
)


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    input: float = Field(ge=0, le=1_000_000)
    output: float = Field(ge=0, le=1_000_000)


class ModelOptions(BaseModel):
    """The `options` of a model connection. They are stored, so a field may be added, with a default."""

    model_config = ConfigDict(defer_build=True)

    provider: str
    models: list[str] = []
    prices: dict[str, Price] = {}


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """Where a connection's models are. Two that are equal can share their clients."""

    ciphertext: str = field(repr=False)
    is_trusted: bool
    credentials: Credentials = field(compare=False)


@dataclass(frozen=True, kw_only=True)
class ResolvedModel:
    name: str
    """`NAME:MODEL`, or `provider:name`."""
    provider: Provider
    endpoint: Endpoint | None = None
    """None for a model of the installation, whose provider's usual variables give its URL and key."""
    price: Price | None = field(default=None, compare=False)

    @property
    def at_provider(self) -> str:
        """The name by which its provider knows it."""
        return self.name.partition(":")[2]


def resolve(tenant_id: UUID, chosen: str | None) -> list[ResolvedModel]:
    """Return the models to try, in order. A model that is chosen by name has no fallback."""
    if chosen:
        return [named(tenant_id, chosen)]
    [(default, fallback)] = db.sql("SELECT default_model, fallback_model FROM tenants WHERE id = %s", tenant_id)
    if not (default or settings.QADRA_MODEL):
        raise Invalid(NO_MODEL, code="no_model")
    first = named(tenant_id, default) if default else of_the_installation(settings.QADRA_MODEL)
    return [first, *([named(tenant_id, fallback)] if fallback else [])]


def has_default(tenant: Tenant) -> bool:
    return bool(tenant.default_model or settings.QADRA_MODEL)


def named(tenant_id: UUID, name: str) -> ResolvedModel:
    """Return the model of this name. A tenant's connection comes before a provider that has the same name."""
    model = name.partition(":")[2]
    if not (model and len(name) <= MAX_NAME_LENGTH and (connection := connection_of(tenant_id, name))):
        return of_the_installation(name, known=model_connections(tenant_id).values_list("name", flat=True))
    options, credentials = options_of(connection), connections.credentials(connection)
    endpoint = Endpoint(ciphertext=connection.secret, is_trusted=connection.is_trusted, credentials=credentials)
    price = options.prices.get(model) or options.prices.get(ANY_MODEL)
    return ResolvedModel(name=name, provider=PROVIDERS[options.provider], endpoint=endpoint, price=price)


def of_the_installation(name: str, *, known: Iterable[str] = ()) -> ResolvedModel:
    """Return the model `provider:name`. `known` are the names of connections, for the error if there is none."""
    prefix, _, model = name.partition(":")
    if model and prefix in OF_THE_ENVIRONMENT and len(name) <= MAX_NAME_LENGTH:
        return ResolvedModel(name=name, provider=OF_THE_ENVIRONMENT[prefix])
    raise Invalid(
        f'the model "{name[:MAX_NAME_LENGTH]}" must be NAME:MODEL with the name of a model connection, '
        f"or provider:name with one of the providers {', '.join(OF_THE_ENVIRONMENT)}"
        + (did_you_mean(prefix, [*known, *OF_THE_ENVIRONMENT]) if model else "")
    )


def connection_of(tenant_id: UUID, name: str) -> Connection | None:
    """Return the connection behind a model's name, if it has one."""
    return db.first(Connection, tenant=tenant_id, name=name.partition(":")[0], kind=kinds.MODEL)


def model_connections(tenant_id: UUID) -> QuerySet[Connection]:
    return Connection.objects.filter(tenant=tenant_id, kind=kinds.MODEL).order_by("name")


def options_of(connection: Connection) -> ModelOptions:
    return ModelOptions.model_validate(connection.options)
