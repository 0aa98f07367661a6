"""Nodes that read and write the knowledge base. They read with the roles of whoever started the execution."""

from collections.abc import Awaitable, Iterable
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from flows.graph.spec import Finding
from flows.graph.templates import InputKey, Integer, Text, Value
from flows.nodes.contract import Done, Node, NodeError, Step
from knowledge import access, collections, search, triples
from knowledge.holders import Holders
from knowledge.nodes import options
from knowledge.schemas import Fact
from knowledge.selection import Selection
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.jsonvalues import describe
from qadra.core.schemas import RequestModel, parse


class Limit(Integer):
    most = search.MAX_LIMIT


class ManyLimit(Integer):
    most = triples.MAX_PER_CALL


class KnowledgeLookup(Node):
    """Finds passages and facts for a query.

    It reads what whoever started the execution may read. The execution's contents are then withheld from anyone who
    may not read all that it found.
    """

    category = "Knowledge"
    keywords = ("rag", "retrieval", "search")
    headline = ("query",)
    result = "`{triples, chunks}`; a chunk is `{document_id, source, title, page, text, score, collection, metadata}`"

    query: Text = Field(description="What to look for.")
    source: Literal["spo", "vector", "both"] = Field("both", description="Triples, documents, or both.")
    limit: Limit = Field(Limit(5), description="The most of each.")
    collection: options.CollectionsOption = None
    metadata: options.MetadataFilterOption = None

    def tenant_warnings(self, actor: Actor) -> Iterable[Finding]:
        return options.warnings(actor, self.collection)

    def run(self, step: Step) -> Awaitable[Done]:
        selection = options.selection(step, self.collection, self.metadata)
        return db.off_loop(self._look_up)(step, self.query.render(step.scope), self.limit.render(step.scope), selection)

    def _look_up(self, step: Step, query: str, limit: int, selection: Selection) -> Done:
        if not query.strip():
            return step.done({"triples": [], "chunks": []}, note="the query is empty, so nothing was looked up")
        actor, selection = step.context.actor(), options.confined(step, selection)
        facts = [] if self.source == "vector" else triples.about(actor, query, limit, selection)
        found = None if self.source == "spo" else search.search(actor, query, limit, selection)
        hits = found.results if found else []
        access.record(step.context.execution_id, [item.mark for item in (*facts, *hits)])
        result = {"triples": [fact.as_json() for fact in facts], "chunks": [hit.as_json() for hit in hits]}
        # It is no error, since a flow may look in a collection before it adds the first document.
        return step.done(result, note=collections.unknown(actor, selection) or (found.warning if found else None))


class SpoFilter(Node):
    """Lists the triples that have a given subject, predicate or object.

    Case is ignored, and the newest come first. A part that is left out matches anything. One whose template gives
    nothing matches nothing.
    """

    category = "Knowledge"
    headline = ("subject", "predicate", "object")
    result = "a list of triples"

    subject: Text | None = None
    predicate: Text | None = None
    object: Text | None = None
    limit: ManyLimit = Field(ManyLimit(100), description="The most to list.")
    collection: options.CollectionsOption = None

    def tenant_warnings(self, actor: Actor) -> Iterable[Finding]:
        return options.warnings(actor, self.collection)

    def run(self, step: Step) -> Done:
        templates: dict[str, Text | None] = {name: getattr(self, name) for name in triples.PARTS}
        parts = {name: part.render(step.scope) for name, part in templates.items() if part and part.source}
        actor, limit = step.context.actor(), self.limit.render(step.scope)
        selection = options.confined(step, options.selection(step, self.collection, None))
        found = list(triples.matching(actor, selection, **parts).order_by("-created_at")[: limit + 1])
        facts = [Fact.of(triple) for triple in found[:limit]]
        access.record(step.context.execution_id, [fact.mark for fact in facts])
        note = f"more than {limit} triples match; these are the newest" if found[limit:] else None
        return step.done([fact.as_json() for fact in facts], note=collections.unknown(actor, selection) or note)


class _Assertions(RequestModel):
    triples: list[triples.Assertion]


class SpoWrite(Node):
    """Stores triples, with who asserts them and from what.

    They may have been drawn from anything that the execution has retrieved, so only those who may read all of that may
    read them. Writing the same assertion again stores nothing.
    """

    category = "Knowledge"
    headline = ("input_key", "triples")
    result = "the stored triples"
    changes_things = True

    written: Value | None = Field(None, alias="triples", description="A list of `{subject, predicate, object}`.")
    input_key: InputKey | None = Field(None, description="Or the key of state that holds such a list.")
    asserter: Text | None = Field(None, description="Who says so. By default, whoever started the execution.")
    source: Text = Field(Text(""), description="What they rest on, such as a document's name or a URL.")
    roles: options.Roles = Field([], description="Further limits who may read them.")
    collection: options.Collection | None = Field(
        None, description="By default, `default`, or none if the execution has retrieved from another."
    )

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if (self.written is None) == (self.input_key is None):
            raise ValueError('it needs either "triples" or "input_key"')
        return self

    def run(self, step: Step) -> Done:
        scope, actor = step.scope, step.context.actor()
        value = self.input_key.evaluate(scope) if self.input_key else self.written and self.written.render(scope)
        asserter = (self.asserter and self.asserter.render(scope)) or actor.name or "flow"
        # Provenance is the flow's to state. What a model or a caller put in the data must not override it.
        assertions = parse(_Assertions, {"triples": _as_list(value)}).triples
        is_written_out = self.written is not None and not isinstance(self.written.source, str)
        for assertion in () if is_written_out else assertions:
            assertion.asserter, assertion.source = None, None if self.source.source else assertion.source
        collection = options.destination(step, self.collection)
        rule = options.inherited_rule(actor, step.context.execution_id, self.roles)
        origin: dict[str, Any] = {"asserter": asserter, "source": self.source.render(scope), "collection": collection}
        facts = triples.write(actor, assertions, rule, execution_id=step.context.execution_id, **origin)
        return step.done([fact.as_json() for fact in facts], note=Holders(actor.tenant).warning(self.roles))


def _as_list(value: Any) -> list[Any]:
    """Return a list of triples from one triple, a list or `{triples}`. A triple may be a list of its three parts."""
    if isinstance(value, dict):
        value = value.get("triples", [value])
    if not isinstance(value, list):
        raise NodeError(f"a list of triples is needed, not {describe(value)}")
    return [
        dict(zip(triples.PARTS, item, strict=True)) if isinstance(item, list) and len(item) == 3 else item
        for item in value
    ]
