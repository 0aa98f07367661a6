"""Searching the knowledge base as a tool. It reads with the actor's own roles, inside a flow too."""

from typing import Any

from pydantic import Field

from agents.runs.context import AgentCaller
from agents.runs.schemas import CitedSource
from agents.tools.contract import Arguments, Call, Tool
from knowledge import public as knowledge
from qadra.core import db


class SearchArguments(Arguments):
    query: str = Field(min_length=1, description="What to look for, in plain words.")
    limit: int = Field(5, ge=1, le=20, description="The most passages, and the most facts.")


async def _run(call: Call) -> dict[str, Any]:
    found, marks, warning = await db.off_loop(_retrieve)(call)
    numbered: list[CitedSource] = []
    if isinstance(call.caller, AgentCaller):
        call.caller.context.provenance.knowledge.update(marks)
        numbered = call.caller.context.result.sources
    return {"results": [_assign_number(source, numbered).as_json() for source in found], "warning": warning}


def _retrieve(call: Call) -> tuple[list[CitedSource], set[str], str | None]:
    actor, search = call.caller.actor, call.arguments
    hits = knowledge.search(actor, search.query, search.limit)
    facts = knowledge.facts(actor, search.query, search.limit)
    marks = {hit.mark for hit in hits.results} | {fact.mark for fact in facts}
    if call.caller.execution_id:
        knowledge.record(call.caller.execution_id, marks)
    passages = [CitedSource(number=0, **hit.model_dump()) for hit in hits.results]
    return [*passages, *map(_fact_source, facts)], marks, hits.warning


def _fact_source(fact: knowledge.Fact) -> CitedSource:
    text = f"{fact.subject} {fact.predicate} {fact.object}"
    return CitedSource(
        number=0, document_id=None, source=fact.source, title=fact.subject, page=None, text=text, score=None
    )


def _assign_number(source: CitedSource, numbered: list[CitedSource]) -> CitedSource:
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
    run=_run,
    arguments=SearchArguments,
    risky=False,
    agents=("knowledge",),
    roles=(),
    redacted=False,
    private=True,
)
