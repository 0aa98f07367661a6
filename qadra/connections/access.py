"""Who may add, change and test which connections. Models follow the same rules as the other kinds."""

from qadra.connections import kinds, store
from qadra.core.actors import ADMIN, Actor
from qadra.core.errors import Conflict, Forbidden
from qadra.core.models import Connection, Tenant

MAX_CONNECTIONS = 500
"""The most that a tenant's admins may add, apart from models."""
MAX_MODEL_CONNECTIONS = 100


def locked_tenant(actor: Actor) -> Tenant:
    """Return the actor's tenant, whose connections nobody else can edit until this transaction ends."""
    return Tenant.objects.select_for_update(no_key=True).get(pk=actor.tenant.pk)


def may_edit(actor: Actor, connection: Connection) -> bool:
    return actor.holds(ADMIN) and (actor.is_superuser or not connection.is_trusted)


def editable(actor: Actor, name: str) -> Connection:
    actor.require(ADMIN, to="change a connection")
    connection = store.named(actor.tenant.pk, name)
    if not may_edit(actor, connection):
        raise Forbidden(f'only the system administrator, who added the connection "{name}", can change it')
    return connection


def require_usable(actor: Actor, connection: Connection) -> None:
    if not store.may_use(actor, connection):
        actor.require(*connection.roles, to=f'use the connection "{connection}"')


def require_room(actor: Actor, name: str, kind: str, *, replace: bool) -> Connection | None:
    """Require that the actor may add a connection of this name, and return the one that it would replace."""
    actor.require(ADMIN, to="add a connection")
    rows, replaced = actor.tenant.connections, None
    if rows.filter(name=name).exists():
        if not replace:
            raise Conflict(f'there is a connection "{name}" already', code="name_taken")
        replaced = editable(actor, name)
        if replaced.kind == kind:
            return replaced
    others = rows.exclude(name=name)
    if kind == kinds.MODEL:
        if others.filter(kind=kind).count() >= MAX_MODEL_CONNECTIONS:
            raise Conflict(f"a tenant may have {MAX_MODEL_CONNECTIONS} model connections at most")
    elif not actor.is_superuser and others.exclude(kind=kinds.MODEL).count() >= MAX_CONNECTIONS:
        raise Conflict(f"a tenant with {MAX_CONNECTIONS} connections can get more only from the system administrator")
    return replaced
