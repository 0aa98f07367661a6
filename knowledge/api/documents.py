import time
from typing import Any, Literal
from uuid import UUID

from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge import access, audiences, collections, documents, readers
from knowledge.audiences import Rule
from knowledge.documents import Content
from knowledge.holders import Holders
from knowledge.models import Document, Job
from knowledge.schemas import DocumentResponse
from knowledge.selection import Placement, Selection
from qadra.core import db, jsonvalues
from qadra.core.errors import Invalid
from qadra.core.jsonvalues import clean_text
from qadra.core.models import Tenant
from qadra.core.schemas import RequestModel, StrictRequestModel, parse
from qadra.web.api import uploads
from qadra.web.api.formats import JSONParser
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply

POLL_SECONDS = 0.1


class Readers(StrictRequestModel):
    """Holders of any of the roles may read it, and so may the users. With both empty, everyone in the tenant."""

    roles: list[str] | None = Field(None, max_length=100)
    users: list[str] | None = Field(None, max_length=100)

    def rule(self, tenant: Tenant) -> Rule | None:
        """Return the rule for these readers, or None if neither list was sent."""
        if self.roles is None and self.users is None:
            return None
        return audiences.rule_for(tenant, self.roles or (), self.users or ())


class DocumentChange(Placement, Readers):
    """What is left out stays as it is."""


class DocumentFields(Placement, Readers):
    title: str = Field("", max_length=readers.MAX_TITLE_CHARACTERS)
    source: str = Field("", description="What it replaces, if added again. By default, the file's name or the title.")


class NewText(DocumentFields):
    text: str


class NewFile(DocumentFields):
    encoding: str = Field("", max_length=40)


class IndexingWaitParams(RequestModel):
    wait: float = Field(0, ge=0, le=300, description="Seconds to wait for it to be indexed.")


class DocumentFilter(PageParams):
    status: Literal["pending", "indexing", "ready", "failed"] | None = None
    collection: str | None = None
    source: str | None = None
    parent: UUID | None = Field(None, description="The records of this JSON Lines file.")


class BaseDocumentView(BaseView):
    def respond(self, document: Document, wait: float, status: int = 200) -> Response:
        deadline = time.monotonic() + wait
        while time.monotonic() < deadline and Job.objects.filter(document=document).exists():
            db.release()
            time.sleep(POLL_SECONDS)
        current = access.document(self.actor, document.id) if wait else document
        return reply(DocumentResponse.of(current, Holders(self.actor.tenant)), status)


_TEXT, _TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}


class DocumentListView(BaseDocumentView):
    parser_classes = [JSONParser, uploads.UploadParser]

    @extend_schema(
        operation_id="knowledge_documents_list",
        parameters=parameters_of(DocumentFilter),
        responses=page_of(DocumentResponse),
    )
    def get(self, request: Request) -> Response:
        """The documents that you may read, and those that you added."""
        wanted = self.query(DocumentFilter)
        filters = wanted.model_dump(include={"status", "source", "parent"}, exclude_none=True)
        selection = collections.require_known(self.actor, parse(Selection, {"collection": wanted.collection}))
        rows = self.page(access.documents(self.actor, selection).filter(**filters))
        usernames, holders = audiences.usernames(row.audience for row in rows), Holders(self.actor.tenant)
        return self.listing([DocumentResponse.of(row, holders, usernames) for row in rows])

    @extend_schema(
        request={
            "application/json": NewText,
            **uploads.form_schema(
                roles=_TEXTS, users=_TEXTS, title=_TEXT, source=_TEXT, encoding=_TEXT, collection=_TEXT, metadata=_TEXT
            ),
        },
        parameters=parameters_of(IndexingWaitParams),
        responses={201: DocumentResponse},
    )
    def post(self, request: Request) -> Response:
        """Add a text or a file. A worker indexes a file, or a long text. A source that is there already is replaced."""
        actor, wait = self.actor, self.query(IndexingWaitParams).wait
        documents.require_editor(actor)
        if not request.content_type.startswith("multipart/"):
            new = self.body(NewText)
            rule, content = new.rule(actor.tenant), Content.of_text(new.text, title=new.title, source=new.source)
            return self.respond(documents.add_text(actor, content, rule, new), wait, 201)
        upload, form = uploads.one_file(request), _parse_form(request)
        name, rule = upload.name or "file", form.rule(actor.tenant)
        content = Content.of_file(name, upload.read(), title=form.title, source=form.source, encoding=form.encoding)
        return self.respond(documents.submit(actor, content, rule, form)[0], wait, 201)


class DocumentDetailView(BaseDocumentView):
    @extend_schema(parameters=parameters_of(IndexingWaitParams), responses=DocumentResponse)
    def get(self, request: Request, id: UUID) -> Response:
        return self.respond(access.document(self.actor, id), self.query(IndexingWaitParams).wait)

    @extend_schema(request=DocumentChange, responses=DocumentResponse)
    def patch(self, request: Request, id: UUID) -> Response:
        """Change who may read it, its collection or its metadata. What is left out stays as it is."""
        actor, document, body = self.actor, access.document(self.actor, id), self.body(DocumentChange)
        documents.require_editor(actor)
        keeps_readers = body.roles is None and body.users is None
        rule = None if keeps_readers else audiences.changed(actor.tenant, document.audience, body.roles, body.users)
        return self.respond(documents.change(actor, document, rule, body), 0)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        documents.delete(self.actor, access.deletable_document(self.actor, id))
        return Response(status=204)


def _parse_form(request: Request) -> NewFile:
    """Parse an upload's form fields. A list may be a repeated field, or one field with commas. Metadata is JSON."""
    posted = {name: [clean_text(value) for value in values] for name, values in request.POST.lists()}
    fields: dict[str, Any] = {
        name: " ".join(values).replace(",", " ").split() if name in Readers.model_fields else values[-1]
        for name, values in posted.items()
    }
    if "metadata" in fields:
        try:
            fields["metadata"] = jsonvalues.loads(fields["metadata"])
        except Invalid:
            problem = 'must be a JSON object, such as {"year": 2026}'
            raise Invalid(f'"metadata" {problem}', details={"metadata": problem}) from None
    return parse(NewFile, fields)
