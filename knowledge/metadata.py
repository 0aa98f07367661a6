"""Storing documents' metadata, and finding the documents that have some."""

import hashlib
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Q

from knowledge.index.store import BATCH
from knowledge.models import Document, MetadataEntry
from knowledge.selection import texts_of
from qadra.core import jsonvalues


def save(document_ids: Sequence[UUID], metadata: dict[str, Any], *, only_narrows: bool = False) -> None:
    """Replace these documents' metadata. Call this with the tenant's lock held.

    With `only_narrows`, a search finds them only by the values that they had too, until this is called without it.
    """
    digests = {digest for name, value in metadata.items() for digest in _digests(name, value)}
    for start in range(0, len(document_ids), BATCH):
        batch = document_ids[start : start + BATCH]
        Document.objects.filter(pk__in=batch).update(metadata=metadata)
        stored = MetadataEntry.objects.filter(document__in=batch)
        if only_narrows:
            stored.exclude(digest__in=digests).delete()
        else:
            stored.delete()
            entries = [MetadataEntry(document_id=pk, digest=digest) for pk in batch for digest in digests]
            MetadataEntry.objects.bulk_create(entries, BATCH)


def matches(wanted: dict[str, Any], *, column: str) -> Q:
    """Return a filter for the rows whose document, in `column`, has one of the wanted values under every name."""
    entries = (MetadataEntry.objects.filter(digest__in=_digests(name, value)) for name, value in wanted.items())
    return Q(*((f"{column}__in", each.values("document")) for each in entries))


def _digests(name: str, value: Any) -> list[str]:
    pairs = (jsonvalues.dumps([name, text]).encode(errors="replace") for text in texts_of(value))
    return [hashlib.sha256(pair).hexdigest()[:32] for pair in pairs]
