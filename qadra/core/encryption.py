"""Secrets that are stored and must be read back, such as a connection's credentials."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from django.apps import apps
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

from qadra.core import db
from qadra.core.errors import QadraError

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet


class Ciphertext(models.TextField):
    """A column that holds what `encrypt` gave, or "". `rotate` finds every such column by this type."""

    def deconstruct(self) -> Any:
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.TextField", args, kwargs


class UnreadableSecret(QadraError):
    code = "unreadable_secret"
    status = 503


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(ciphertext: str, *, of: str) -> str:
    """Return the plain text of a secret. `of` names its owner for the error, as in `the connection "crm"`."""
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(ciphertext).decode()
    except InvalidToken:
        raise UnreadableSecret(
            f"{of} was saved under another secret key; give every process the same QADRA_SECRET_KEY, "
            "put the earlier key in QADRA_OLD_SECRET_KEYS, or save it again"
        ) from None


def unreadable() -> list[str]:
    """Return the names of the rows, of every tenant, that hold a secret which no key opens."""
    from cryptography.fernet import InvalidToken

    cipher, names = _cipher(), []
    for rows, column in _columns():
        for row in rows:
            try:
                cipher.decrypt(getattr(row, column))
            except InvalidToken:
                names.append(_name(row))
    return list(dict.fromkeys(names))


def rotate() -> tuple[int, list[str]]:
    """Encrypt every stored secret under the current key. Return how many, and the names of those that no key opens."""
    count = 0
    for rows, column in _columns():
        for row in list(rows):
            old = getattr(row, column)
            with suppress(UnreadableSecret), db.one_write():  # one that was replaced meanwhile stays as it was saved
                count += rows.filter(pk=row.pk, **{column: old}).update(**{column: encrypt(decrypt(old, of="it"))})
    return count, unreadable()


def _name(row: models.Model) -> str:
    return f'the {row._meta.verbose_name} "{row}" ({row.pk})'


def _columns() -> Iterator[tuple[models.QuerySet[Any], str]]:
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if isinstance(field, Ciphertext):
                yield model._base_manager.exclude(**{field.name: ""}), field.name


def _cipher() -> "MultiFernet":
    from cryptography.fernet import Fernet, MultiFernet

    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    keys = (salted_hmac("qadra.connections", "", secret, algorithm="sha256").digest() for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])
