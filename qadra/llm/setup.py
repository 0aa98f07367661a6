"""A tenant's model connections and its default model, as admins manage them."""

import time
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from django.conf import settings
from pydantic import Field, StringConstraints

from qadra import connections
from qadra.connections import Credentials, access, editing, kinds, urls
from qadra.connections.schemas import Secret
from qadra.core import audit, db, eventloop
from qadra.core.actors import ADMIN, Actor
from qadra.core.dependents import Dependents
from qadra.core.errors import Invalid, QadraError
from qadra.core.models import Connection, Tenant
from qadra.core.schemas import ResponseModel, StrictRequestModel
from qadra.llm import providers, resolution
from qadra.llm.calls import ModelCalls
from qadra.llm.completion import Prompt
from qadra.llm.metering import Spender
from qadra.llm.resolution import ModelOptions, Price

MAX_MODELS = 200
TEST_SECONDS = 60

_ALWAYS_PLAIN = ("api-version", "region")

ModelName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=230, pattern=r"^[^\x00-\x1f]*$")
]


class ModelConnectionChanges(StrictRequestModel):
    """What is left out is kept. A new origin drops the stored key and headers."""

    url: Secret = Field("", description="The provider's base URL. That of a hosted provider can be left out.")
    provider: str = Field("", max_length=100, description=f"One of {', '.join(providers.PROVIDERS)}.")
    key: Secret = ""
    headers: dict[str, Secret] = Field({}, max_length=50)
    plain: list[str] = Field([], max_length=50, description="The headers and query parameters that are no secret.")
    models: list[ModelName] = Field([], max_length=MAX_MODELS, description="Those to offer. A node may name any other.")
    prices: dict[ModelName, Price] = Field({}, max_length=MAX_MODELS, description="By model, or `*` for every other.")
    roles: list[str] = Field([], max_length=50, description="Who may name it in a flow. Empty: everyone.")


class NewModelConnection(ModelConnectionChanges):
    name: str = Field(max_length=64)


class DefaultModels(StrictRequestModel):
    default: str | None = Field(max_length=resolution.MAX_NAME_LENGTH, description="Null: QADRA_MODEL.")
    fallback: str | None = Field(None, max_length=resolution.MAX_NAME_LENGTH)


class ModelChoices(ResponseModel):
    default: str | None = Field(description="The model of a node that names none.")
    fallback: str | None
    models: list[str] = Field(description="Those that you may name. A connection that lists none gives `NAME:`.")


class TestResult(ResponseModel):
    model: str
    reply: str
    seconds: float


class TestFailed(QadraError):
    code = "model_failed"
    status = 502


def add(actor: Actor, new: NewModelConnection, *, replace: bool = False) -> Connection:
    """Add a model connection. If the tenant has no default model yet, the first that it lists becomes that."""
    actor.require(ADMIN, to="add a model")
    with db.writing():
        tenant = access.locked_tenant(actor)
        replaced = access.require_room(actor, new.name, kinds.MODEL, replace=replace)
        if replaced and replaced.kind != kinds.MODEL:
            replaced.delete()
        return _save(actor, tenant, new.name, new, is_trusted=actor.is_superuser)


def change(actor: Actor, name: str, changes: ModelConnectionChanges) -> Connection:
    with db.writing():
        tenant, connection = access.locked_tenant(actor), editable(actor, name)
        kept = editing.kept_of(actor, connection, changes.url or _url_of_new_provider(connection, changes.provider))
        values: dict[str, Any] = {**dict(resolution.options_of(connection)), "roles": connection.roles}
        values |= {"key": kept.credentials.key, "headers": kept.credentials.headers}
        values |= {field: getattr(changes, field) for field in changes.model_fields_set} | {"url": kept.url}
        parts = Credentials(url=kept.url, headers=values["headers"]).part_names()
        values.setdefault("plain", [name for name in connection.plain or () if name in parts and not kept.has_moved])
        return _save(actor, tenant, name, ModelConnectionChanges(**values), is_trusted=kept.is_trusted)


def _url_of_new_provider(connection: Connection, name: str) -> str:
    """Return where a connection moves when it leaves a hosted service, which must not be sent its successor's key."""
    hosted = {urls.origin(each.example_url) for each in providers.PROVIDERS.values() if each.is_hosted}
    is_hosted = urls.origin(connections.credentials(connection).url) in hosted
    if name and name != resolution.options_of(connection).provider and is_hosted:
        return _usual_url(providers.named(name))
    return ""


def _usual_url(provider: providers.Provider) -> str:
    if not provider.is_hosted:
        raise Invalid(f'the provider "{provider.name}" needs a URL, such as {provider.example_url}')
    return provider.example_url


def editable(actor: Actor, name: str) -> Connection:
    actor.require(ADMIN, to="change a model")
    db.one(resolution.model_connections(actor.tenant.pk).filter(name=name), "model connection")
    return access.editable(actor, name)


def set_defaults(actor: Actor, chosen: DefaultModels) -> None:
    actor.require(ADMIN, to="choose the default model")
    with db.writing():
        tenant, default, fallback = (
            access.locked_tenant(actor),
            (chosen.default or "").strip(),
            (chosen.fallback or "").strip(),
        )
        for name in {default, fallback} - {"", tenant.default_model, tenant.fallback_model}:
            require_usable(actor, name)
        if fallback and fallback == (default or settings.QADRA_MODEL):
            raise Invalid("the fallback must be another model than the default")
        if fallback and not (default or settings.QADRA_MODEL):
            raise Invalid("a fallback needs a default model")
        _store_defaults(actor, tenant, default_model=default, fallback_model=fallback)


def require_usable(actor: Actor, name: str) -> None:
    """Require that a model exists, and that the actor may choose it for others."""
    resolution.named(actor.tenant.pk, name)
    if connection := resolution.connection_of(actor.tenant.pk, name):
        access.require_usable(actor, connection)


def choices(actor: Actor) -> ModelChoices:
    tenant = Tenant.objects.get(pk=actor.tenant.pk)
    usable = (row for row in resolution.model_connections(tenant.pk) if connections.may_use(actor, row))
    names = [f"{row.name}:{model}" for row in usable for model in resolution.options_of(row).models or [""]]
    return ModelChoices(
        default=tenant.default_model or settings.QADRA_MODEL or None,
        fallback=tenant.fallback_model or None,
        models=list(dict.fromkeys([*names, *filter(None, [settings.QADRA_MODEL])])),
    )


def test(actor: Actor, name: str) -> TestResult:
    """Ask a model for one word, with no retry and no fallback. A connection's name stands for its first model."""
    actor.require(ADMIN, to="test a model")
    if ":" not in name:
        connection = db.one(resolution.model_connections(actor.tenant.pk).filter(name=name), "model connection")
        if not (models := resolution.options_of(connection).models):
            raise Invalid(f'the connection "{name}" lists no model; add one to it, or test {name}:MODEL')
        name = f"{name}:{models[0]}"
    require_usable(actor, name)
    (calls := ModelCalls(Spender.of(actor), retries=False)).require_budget()
    db.release()
    began, call = time.monotonic(), eventloop.submit(calls.complete(Prompt(text="Reply with the word OK.", model=name)))
    try:
        reply = call.result(TEST_SECONDS)
    except TimeoutError:
        raise TestFailed(f"the model {name} did not answer within {TEST_SECONDS} s") from None
    except QadraError as error:
        raise (TestFailed(error.message) if error.status == 500 else error) from None
    finally:
        call.cancel()
    return TestResult(model=name, reply=reply.strip()[:200], seconds=round(time.monotonic() - began, 2))


def read_prices(lines: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return the `prices` that are typed as `MODEL=IN,OUT`, or as `IN,OUT` for every other model."""
    prices = {}
    for line in filter(str.strip, lines):
        model, _, amounts = line.rpartition("=")
        if len(parts := [part.strip().removeprefix("$") for part in amounts.split(",")]) != 2:
            raise Invalid(
                f'the price "{line.strip()[:100]}" must look like MODEL=2.50,10: dollars for a million tokens in, out'
            )
        prices[model.strip() or resolution.ANY_MODEL] = dict(zip(("input", "output"), parts, strict=True))
    return prices


def dependents(connection: Connection) -> Iterator[Dependents]:
    names = [getattr(connection.tenant, field) for field in _defaults_on(connection.tenant, connection)]
    yield Dependents.named("The default or fallback model, which is then unset", names)


def forget_defaults(instance: Connection, **_: Any) -> None:
    """Unset a tenant's default and fallback as their connection goes, so that no later one inherits its prompts."""
    tenant = Tenant.objects.filter(pk=instance.tenant_id).first()
    if tenant and (fields := _defaults_on(tenant, instance)):
        Tenant.objects.filter(pk=tenant.pk).update(**dict.fromkeys(fields, ""))


def _defaults_on(tenant: Tenant, connection: Connection) -> list[str]:
    fields = ("default_model", "fallback_model") if connection.kind == kinds.MODEL else ()
    return [field for field in fields if getattr(tenant, field).startswith(f"{connection.name}:")]


def _save(actor: Actor, tenant: Tenant, name: str, given: ModelConnectionChanges, *, is_trusted: bool) -> Connection:
    if not given.provider:
        raise Invalid(f"a model needs a provider, one of {', '.join(providers.PROVIDERS)}")
    (provider := providers.named(given.provider)).require_installed()
    url = given.url or _usual_url(provider)
    kinds.for_url(url, kinds.MODEL).checked_url(url)
    parts = Credentials(url=url, headers=given.headers).part_names()
    options = ModelOptions(provider=provider.name, models=list(dict.fromkeys(given.models)), prices=given.prices)
    connection = connections.save(
        tenant,
        name,
        url,
        kind=kinds.MODEL,
        headers=given.headers,
        key=given.key,
        plain=[*given.plain, *(name for name in _ALWAYS_PLAIN if name in parts)],
        roles=given.roles,
        tables=[],
        options=options.model_dump(),
        is_trusted=is_trusted,
    )
    if options.models and not (connection.roles or resolution.has_default(tenant)):
        _store_defaults(actor, tenant, default_model=f"{name}:{options.models[0]}")
    return connection


def _store_defaults(actor: Actor, tenant: Tenant, **values: str) -> None:
    before = {field: getattr(tenant, field) for field in values}
    if before != values:
        Tenant.objects.filter(pk=tenant.pk).update(**values)
        changes: dict[str, Any] = {
            field: audit.Change(before[field] or None, new or "none")
            for field, new in values.items()
            if new != before[field]
        }
        audit.record(actor, audit.Action.CHANGED, "default model", tenant, **changes)
