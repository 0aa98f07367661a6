"""The audit log. An entry is written by the save itself, so no way of changing a record can leave it out."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import attrgetter
from typing import Any

from django.db.models import Model
from django.db.models.signals import post_save, pre_delete, pre_save

from qadra.core import correlation, encryption, jsonvalues
from qadra.core.actors import COMMAND_LINE
from qadra.core.models import AuditEntry, Tenant

MAX_VALUE_LENGTH = 500

_acting: ContextVar[str | None] = ContextVar("acting", default=None)


@contextmanager
def acting_as(name: str) -> Iterator[None]:
    token = _acting.set(name)
    try:
        yield
    finally:
        _acting.reset(token)


def watch(model: type[Model], kind: str, *fields: str, tenant: str = "tenant_id") -> None:
    """Audit the creation and deletion of a model's rows, and changes to `fields`. `tenant` is the path to its id."""

    def record(row: Model, action: str, changes: dict[str, Any]) -> None:
        ids = correlation.ids()
        AuditEntry.objects.create(
            tenant_id=attrgetter(tenant)(row),
            who=_actor_name(),
            action=action,
            kind=kind,
            name=str(row),
            object_id=str(row.pk),
            changes=changes,
            request_id=ids.get("request_id", ""),
        )

    def before_save(instance: Model, **_: Any) -> None:
        stored = model._base_manager.filter(pk=instance.pk).only(*fields)
        vars(instance)["_audited"] = None if instance._state.adding else stored.first()

    def after_save(instance: Model, created: bool, update_fields: Any, **_: Any) -> None:
        before = vars(instance).pop("_audited")
        written = [name for name in fields if update_fields is None or name in update_fields]
        changes = {name: change for name in written if (change := _change(instance, name, getattr(before, name, None)))}
        if created or changes:
            record(instance, AuditEntry.Action.ADDED if created else AuditEntry.Action.CHANGED, changes)

    def before_delete(instance: Model, origin: Any, **_: Any) -> None:
        if getattr(origin, "model", type(origin)) is not Tenant:  # a tenant's entries are deleted with it
            record(instance, AuditEntry.Action.DELETED, {})

    for signal, receiver in ((pre_save, before_save), (post_save, after_save), (pre_delete, before_delete)):
        signal.connect(receiver, sender=model, weak=False, dispatch_uid=__name__)


def _actor_name() -> str:
    if name := _acting.get():
        return name
    if (request := correlation.request()) is None:
        return COMMAND_LINE
    return request.user.get_username() or "nobody"


def _change(row: Model, name: str, old: Any) -> list[Any] | None:
    """Return a field's old and new values, or None if it is unchanged. A secret's values are hidden."""
    new = getattr(row, name)
    if isinstance(row._meta.get_field(name), encryption.Ciphertext):
        return ["hidden" if old else None, "hidden"] if new and _decrypted(old) != _decrypted(new) else None
    return None if old == new or (old is None and new == "") else [_truncated(old), _truncated(new)]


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
