from uuid import UUID

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge import audiences, collections, documents, triples
from knowledge.api.documents import Readers
from knowledge.holders import Holders
from knowledge.schemas import Fact
from knowledge.selection import DEFAULT_COLLECTION, CollectionName, Selection
from knowledge.triples import Assertion, Attribution
from qadra.core.schemas import ResponseModel, StrictRequestModel, parse
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply


class NewTriple(Assertion, Readers):
    collection: CollectionName = DEFAULT_COLLECTION


class ListedTriple(Assertion, StrictRequestModel):
    """A misplaced `roles` must not be ignored."""


class NewTriples(Readers):
    triples: list[ListedTriple] = Field(max_length=triples.MAX_PER_CALL)
    asserter: Attribution = ""
    source: Attribution = ""
    collection: CollectionName = DEFAULT_COLLECTION


class FactResponse(Fact):
    warning: str | None = Field(description="Says if it is for a role that nobody holds.")


class StoredTriples(ResponseModel):
    results: list[FactResponse]


class TripleFilter(PageParams):
    subject: str | None = None
    predicate: str | None = None
    object: str | None = None
    collection: str | None = None


def _either(name: str, *schemas: type) -> PolymorphicProxySerializer:
    return PolymorphicProxySerializer(name, list(schemas), resource_type_field_name=None, many=False)


class TripleListView(BaseView):
    @extend_schema(parameters=parameters_of(TripleFilter), responses=page_of(FactResponse))
    def get(self, request: Request) -> Response:
        """The triples that you may read. Matching ignores case."""
        wanted = self.query(TripleFilter)
        selection = collections.require_known(self.actor, parse(Selection, {"collection": wanted.collection}))
        rows = self.page(triples.matching(self.actor, selection, **wanted.model_dump(include=set(triples.PARTS))))
        return self.listing(self._responses([Fact.of(triple) for triple in rows]))

    @extend_schema(
        request=_either("Asserted", NewTriple, NewTriples),
        responses={201: _either("Stored", FactResponse, StoredTriples)},
    )
    def post(self, request: Request) -> Response:
        """Store one triple, or `{triples}`. An assertion that is there already is given back, not stored again."""
        actor = self.actor
        documents.require_editor(actor)
        if "triples" not in request.data:
            one = self.body(NewTriple)
            stored = triples.add(actor, [one], one.rule(actor.tenant) or audiences.EVERYONE, collection=one.collection)
            return reply(self._responses(stored)[0], 201)
        many = self.body(NewTriples)
        rule = many.rule(actor.tenant) or audiences.EVERYONE
        stored = triples.add(
            actor, many.triples, rule, asserter=many.asserter, source=many.source, collection=many.collection
        )
        return reply(StoredTriples(results=self._responses(stored)), 201)

    def _responses(self, facts: list[Fact]) -> list[FactResponse]:
        holders = Holders(self.actor.tenant)
        return [FactResponse(**fact.model_dump(), warning=holders.warning(fact.roles)) for fact in facts]


class TripleDetailView(BaseView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        triples.delete(self.actor, id)
        return Response(status=204)
