"""The audit log. An entry is written by the save itself, so no way of changing a record can leave it out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib.auth.hashers import is_password_usable
from django.contrib.auth.models import User
from django.db.models import Model
from django.db.models.signals import post_save, pre_delete, pre_save

from qadra.core import correlation, encryption, jsonvalues
from qadra.core.actors import COMMAND_LINE, Actor
from qadra.core.models import AuditEntry, Tenant

MAX_VALUE_LENGTH = 500

Action = AuditEntry.Action
TenantIds = Callable[[Any], Iterable[UUID]]

_acting: ContextVar[str | None] = ContextVar("acting", default=None)


class Change(NamedTuple):
    """A detail for `record` that had another value before."""

    old: Any
    new: Any


@contextmanager
def acting_as(name: str) -> Iterator[None]:
    token = _acting.set(name)
    try:
        yield
    finally:
        _acting.reset(token)


def record(actor: Actor, action: Action, kind: str, row: Model, *, name: str = "", **details: Any) -> None:
    """Record an act that is not a plain save, such as a decision. Call this in the transaction that carries it out.

    The entry shows `details`, such as a comment, to every admin of the tenant, so they must hold no secret.
    """
    given = {key: value if isinstance(value, Change) else Change(None, value) for key, value in details.items()}
    changes = {key: [_truncated(old), _truncated(new)] for key, (old, new) in given.items() if new not in (None, "")}
    _write([actor.tenant.pk], actor.recorded_name, action, kind, row, name or str(row), changes)


def watch(model: type[Model], kind: str, *fields: str, tenant: str | TenantIds = "tenant_id") -> None:
    """Audit the creation and deletion of a model's rows, and changes to `fields`.

    `tenant` is the path to the id of a row's tenant, or a function for a row that belongs to several.
    """

    def write(row: Model, action: Action, changes: dict[str, Any]) -> None:
        tenant_ids = [attrgetter(tenant)(row)] if isinstance(tenant, str) else tenant(row)
        _write(tenant_ids, _actor_name(), action, kind, row, str(row), changes)

    def written(update_fields: Any) -> list[str]:
        return [name for name in fields if update_fields is None or name in update_fields]

    def before_save(instance: Model, update_fields: Any, **_: Any) -> None:
        stored = model._base_manager.filter(pk=instance.pk).only(*fields)
        vars(instance)["_audited"] = stored.first() if written(update_fields) and not instance._state.adding else None

    def after_save(instance: Model, created: bool, update_fields: Any, **_: Any) -> None:
        before, names = vars(instance).pop("_audited"), written(update_fields)
        changes = {name: change for name in names if (change := _change(instance, name, getattr(before, name, None)))}
        if created or changes:
            write(instance, Action.ADDED if created else Action.CHANGED, changes)

    def before_delete(instance: Model, origin: Any, **_: Any) -> None:
        if getattr(origin, "model", type(origin)) is not Tenant:  # a tenant's entries are deleted with it
            write(instance, Action.DELETED, {})

    for signal, receiver in ((pre_save, before_save), (post_save, after_save), (pre_delete, before_delete)):
        signal.connect(receiver, sender=model, weak=False, dispatch_uid=__name__)


def _write(
    tenant_ids: Iterable[UUID], who: str, action: Action, kind: str, row: Model, name: str, changes: dict[str, Any]
) -> None:
    for tenant_id in tenant_ids:
        AuditEntry.objects.create(
            tenant_id=tenant_id,
            who=who,
            action=action,
            kind=kind,
            name=name,
            object_id=str(row.pk),
            changes=changes,
            request_id=correlation.ids().get("request_id", ""),
        )


def _actor_name() -> str:
    if name := _acting.get():
        return name
    if (request := correlation.request()) is None:
        return COMMAND_LINE
    return request.user.get_username() or "nobody"


def _change(row: Model, name: str, old: Any) -> list[Any] | None:
    """Return a field's old and new values, or None if it is unchanged. A secret's values are hidden."""
    new = getattr(row, name)
    if isinstance(row, User) and name == "password":
        return _password_change(row, old)
    if isinstance(row._meta.get_field(name), encryption.Ciphertext):
        return ["hidden" if old else None, "hidden"] if new and _decrypted(old) != _decrypted(new) else None
    return None if old == new or (old is None and new == "") else [_truncated(old), _truncated(new)]


def _password_change(user: User, old: str | None) -> list[str | None] | None:
    before, after = ("hidden" if value and is_password_usable(value) else None for value in (old, user.password))
    # Django holds a new password in `_password` until it is saved. A hash that is upgraded at sign-in has none.
    return [before, after] if before != after or getattr(user, "_password", None) is not None else None


def _decrypted(ciphertext: str | None) -> str | None:
    try:
        return ciphertext and encryption.decrypt(ciphertext, of="it")
    except encryption.UnreadableSecret:
        return ciphertext


def _truncated(value: Any) -> Any:
    if value is None or isinstance(value, bool | int):
        return value
    text = jsonvalues.dumps(value) if isinstance(value, list | dict) else str(value)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}…"
