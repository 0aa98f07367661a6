"""The Agent node."""

from collections.abc import Awaitable
from typing import Annotated, Any

from pydantic import Field

from agents import asking, catalog
from agents.models.runs import RunStatus
from agents.runs.context import Brief, Work
from flows.graph.keys import Name, widget
from flows.graph.templates import Text
from flows.nodes.contract import Done, Node, NodeError, Step
from qadra.core import db
from qadra.core.schemas import parse


class Agent(Node):
    """Asks an agent, and streams its answer.

    The agent acts with the flow's authority, except that it reads knowledge with the roles of whoever started the
    execution. A run that fails is a failure of the node.
    """

    category = "Agents"
    keywords = ("ai", "assistant")
    headline = ("agent", "prompt")
    result = "`{answer, answered, sources, sql, columns, rows, findings, approvals, run_id, …}`"

    agent: Annotated[str, widget("agent")] = Field(
        pattern=r"^[A-Za-z0-9_-]{1,64}$",
        description="`data`, `knowledge`, `ops`, `supervisor`, or one of the tenant's own.",
        examples=[profile.name for profile in catalog.BUILT_IN],
    )
    prompt: Annotated[Text, widget("multiline")] = Field(description="The question.")
    connection: Annotated[Name | None, widget("connection")] = Field(
        None, description="The database for `data` or `supervisor`. By default, the only one."
    )

    def run(self, step: Step) -> Awaitable[Done]:
        def tell(event: str, data: dict[str, Any]) -> None:
            if event == "token":
                step.stream(data["text"])

        actor = step.run.actor()
        profile = catalog.named(actor.tenant, self.agent)
        brief = Brief(
            actor=actor,
            question=parse(asking.Asked, {"question": self.prompt.render(step.scope)}).question,
            connection=self.connection,
            execution_id=step.run.execution_id,
            tell=tell,
            count=step.count,
        )
        return self._ask(step, profile, brief)

    async def _ask(self, step: Step, profile: catalog.Profile, brief: Brief) -> Done:
        work = await db.off_loop(Work)(profile.name, brief)
        run = await work.carry_out(profile.method)
        if run.status != RunStatus.COMPLETED:
            raise NodeError(f'the agent "{profile.name}" failed in run {run.id}: {run.error or "it was cancelled"}')
        return step.done({**work.outcome.as_json(), "run_id": str(run.id)})
