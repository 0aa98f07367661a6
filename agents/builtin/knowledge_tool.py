"""Searching the knowledge base as a tool. It reads with the actor's own roles, inside a flow too."""

from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from agents.runs.schemas import CitedSource
from agents.tools import confinement, reads
from agents.tools.contract import AgentCaller, Arguments, Call, Tool
from flows.services import provenance
from knowledge import collections, search, triples
from knowledge.schemas import Fact
from knowledge.selection import CollectionNames, Metadata, Selection
from qadra.core import db
from qadra.core.errors import Invalid


class SearchArguments(Arguments):
    query: str = Field(min_length=1, description="What to look for, in plain words.")
    limit: int = Field(5, ge=1, le=20, description="The most passages, and the most facts.")
    # Each has one plain type in its schema, since not every provider takes a choice of types.
    collection: Annotated[CollectionNames | None, WithJsonSchema({"type": "array", "items": {"type": "string"}})] = (
        Field(None, description="The only collections to search. Leave it out unless you were told their names.")
    )
    metadata: Annotated[Metadata | None, WithJsonSchema({"type": "object"})] = Field(
        None, description="Values that a document must have, by name. Leave it out unless you were told of some."
    )


def _search(call: Call) -> dict[str, Any]:
    actor, asked = call.caller.actor, call.arguments
    _require_what_a_node_named(call)
    selection = Selection(collection=asked.collection, metadata=asked.metadata).within(confinement.of(call.caller))
    hits = search.search(actor, asked.query, asked.limit, collections.require_known(actor, selection))
    facts = triples.about(actor, asked.query, asked.limit, selection)
    reads.record(call.caller, provenance.knowledge({hit.mark for hit in hits.results} | {fact.mark for fact in facts}))
    numbered: list[CitedSource] = []
    found = [*(CitedSource(number=0, **hit.model_dump()) for hit in hits.results), *map(_fact_source, facts)]
    return {"results": [assign_number(source, numbered).as_json() for source in found], "warning": hits.warning}


def _require_what_a_node_named(call: Call) -> None:
    """Refuse a Tool node's template that gave nothing. Only a model sends null for what it means to leave out."""
    if call.caller.execution_id and not isinstance(call.caller, AgentCaller):
        for name in Selection.model_fields:
            if name in call.arguments.model_fields_set and not getattr(call.arguments, name):
                raise Invalid(f'"{name}" gave nothing, so nothing was searched')


def _fact_source(fact: Fact) -> CitedSource:
    text = f"{fact.subject} {fact.predicate} {fact.object}"
    return CitedSource(
        number=0, document_id=None, source=fact.source, title=fact.subject, page=None, text=text, score=None
    )


def assign_number(source: CitedSource, numbered: list[CitedSource]) -> CitedSource:
    """Give a source its citation number, which it keeps through all the searches of a run."""
    for earlier in numbered:
        if (earlier.document_id, earlier.text) == (source.document_id, source.text):
            return earlier
    source.number = len(numbered) + 1
    numbered.append(source)
    return source


KNOWLEDGE_SEARCH = Tool(
    name="knowledge_search",
    description="Finds passages and facts in the knowledge base. Cite a result by its number, as in [1].",
    run=db.off_loop(_search),
    arguments=SearchArguments,
    risky=False,
    agents=("knowledge",),
    roles=(),
    redacted=False,
    private=True,
)
