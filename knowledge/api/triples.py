from uuid import UUID

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge import audiences, documents, triples
from knowledge.api.documents import Readers
from knowledge.schemas import Fact
from knowledge.triples import Assertion, Attribution
from qadra.core.schemas import ResponseModel, StrictRequestModel
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply


class NewTriple(Assertion, Readers):
    pass


class ListedTriple(Assertion, StrictRequestModel):
    """A misplaced `roles` must not be ignored."""


class NewTriples(Readers):
    triples: list[ListedTriple] = Field(max_length=triples.MAX_PER_CALL)
    asserter: Attribution = ""
    source: Attribution = ""


class StoredTriples(ResponseModel):
    results: list[Fact]


class TripleFilter(PageParams):
    subject: str | None = None
    predicate: str | None = None
    object: str | None = None


def _either(name: str, *schemas: type) -> PolymorphicProxySerializer:
    return PolymorphicProxySerializer(name, list(schemas), resource_type_field_name=None, many=False)


class TripleListView(BaseView):
    @extend_schema(parameters=parameters_of(TripleFilter), responses=page_of(Fact))
    def get(self, request: Request) -> Response:
        """The triples that you may read. Matching ignores case."""
        parts = self.query(TripleFilter).model_dump(include=set(triples.PARTS))
        return self.listing([Fact.of(triple) for triple in self.page(triples.matching(self.actor, **parts))])

    @extend_schema(
        request=_either("Asserted", NewTriple, NewTriples), responses={201: _either("Stored", Fact, StoredTriples)}
    )
    def post(self, request: Request) -> Response:
        """Store one triple, or `{triples}`. An assertion that is there already is given back, not stored again."""
        actor = self.actor
        documents.require_editor(actor)
        if "triples" not in request.data:
            one = self.body(NewTriple)
            return reply(triples.add(actor, [one], one.rule(actor.tenant) or audiences.EVERYONE)[0], 201)
        many = self.body(NewTriples)
        rule = many.rule(actor.tenant) or audiences.EVERYONE
        stored = triples.add(actor, many.triples, rule, asserter=many.asserter, source=many.source)
        return reply(StoredTriples(results=stored), 201)


class TripleDetailView(BaseView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        triples.delete(self.actor, id)
        return Response(status=204)
