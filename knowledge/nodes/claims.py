from collections.abc import Awaitable, Iterable
from typing import Any

from pydantic import Field

from flows.graph.spec import Finding
from flows.graph.templates import InputKey
from flows.nodes import model_option
from flows.nodes.contract import Done, Step
from flows.nodes.llm import ModelNode, as_note
from flows.nodes.model_calls import StepModelCalls
from knowledge import access, claims, collections
from knowledge.nodes import options
from knowledge.selection import Selection
from qadra.core import db
from qadra.core.actors import Actor

UNSUPPORTED = "unsupported"


class ClaimValidation(ModelNode):
    """Has a language model check each claim of a text against evidence.

    A label is `SUPPORTED`, `CONTRADICTED` or `NOT_MENTIONED`. A verdict that is unreadable, or cites what is not in the
    evidence, is `NOT_MENTIONED`. Unless all are supported it takes `unsupported`, if an edge leaves that.
    """

    category = "Knowledge"
    fixed_handles = (None, UNSUPPORTED)
    optional_handles = (UNSUPPORTED,)
    headline = ("input_key",)
    result = "`{claims: [{claim, label, evidence, note}], all_supported}`"

    input_key: InputKey = Field(description="The key of state that holds a text, or a list of claims or triples.")
    evidence_key: InputKey | None = Field(None, description="By default, each claim is looked up.")
    collection: options.CollectionsOption = None
    metadata: options.MetadataFilterOption = None

    def tenant_warnings(self, actor: Actor) -> Iterable[Finding]:
        return (*super().tenant_warnings(actor), *options.warnings(actor, self.collection))

    def run(self, step: Step) -> Awaitable[Done]:
        texts = claims.parse_claims(self.input_key.evaluate(step.scope))
        supplied = (self.evidence_key.evaluate(step.scope) or []) if self.evidence_key else None
        selection = options.selection(step, self.collection, self.metadata)
        return self._check(step, texts, supplied, selection, model_option.render(self.model, step))

    async def _check(
        self, step: Step, texts: list[str], supplied: Any, selection: Selection, model: str | None
    ) -> Done:
        await (calls := StepModelCalls(step)).wait_for_budget()
        evidence = await db.off_loop(_gather)(step, texts, supplied, selection)
        report = await claims.judge(texts, evidence, calls.complete, model=model)
        handle = UNSUPPORTED if UNSUPPORTED in step.connected and not report.all_supported else None
        return step.done(
            report.as_json(), handle=handle, note=as_note(calls.notes) if texts else "there is no claim to check"
        )


def _gather(step: Step, texts: list[str], supplied: Any, selection: Selection) -> list[claims.Evidence]:
    actor = step.context.actor()
    if supplied is None:
        selection = collections.require_known(actor, options.confined(step, selection))
    evidence = claims.gather(actor, texts, supplied, selection)
    access.record(step.context.execution_id, [mark for item in evidence for mark in item.marks])
    return evidence
