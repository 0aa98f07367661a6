"""The response models of the knowledge base, used in the API, in commands and in a flow's state."""

from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import PrivateAttr

from knowledge import access, audiences
from knowledge.holders import Holders
from knowledge.models import Document, Triple
from knowledge.selection import DEFAULT_COLLECTION
from qadra.core.schemas import ResponseModel


class Retrieved(ResponseModel):
    _mark: str = PrivateAttr()

    @property
    def mark(self) -> str:
        """The provenance mark. Store it with anything made from this result, to ask later who may see that."""
        return self._mark


class Hit(Retrieved):
    """A passage that a search found."""

    document_id: UUID
    source: str
    title: str
    page: int | None
    text: str
    score: float
    collection: str = DEFAULT_COLLECTION
    metadata: dict[str, Any] = {}


class Found(ResponseModel):
    results: list[Hit]
    mode: Literal["hybrid", "keyword"]
    warning: str | None = None


class Fact(Retrieved):
    """A triple with its provenance."""

    id: UUID
    subject: str
    predicate: str
    object: str
    asserter: str
    source: str
    execution_id: UUID | None
    created_at: datetime
    roles: list[str] = []
    collection: str | None = DEFAULT_COLLECTION

    @classmethod
    def of(cls, triple: Triple) -> Self:
        fact = cls.model_validate(triple)
        fact.roles, fact._mark = audiences.roles_of(triple.audience), access.provenance_mark(triple.audience_id)
        fact.collection = triple.audience.collection or None
        return fact


class DocumentResponse(ResponseModel):
    id: UUID
    collection: str
    source: str
    title: str
    metadata: dict[str, Any]
    roles: list[str]
    users: list[str]
    status: Literal["pending", "indexing", "ready", "failed"]
    error: str | None
    warning: str | None
    chunks: int
    parent_id: UUID | None
    added_by: str | None
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, document: Document, holders: Holders, usernames: dict[str, str] | None = None) -> Self:
        failed = document.status == Document.Status.FAILED
        copied = ("id", "collection", "source", "metadata", "status", "parent_id", "created_at", "updated_at")
        warnings = [None if failed else document.message, holders.warning_for(document.audience)]
        return cls(
            **{name: getattr(document, name) for name in copied},
            title=document.title or document.source,
            roles=audiences.roles_of(document.audience),
            users=audiences.users_of(document.audience, usernames),
            error=document.message if failed else None,
            warning="\n".join(filter(None, warnings)) or None,
            chunks=document.passages,
            added_by=document.added_by.username if document.added_by else None,
        )
