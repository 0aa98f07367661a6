from collections.abc import Awaitable
from typing import Annotated, Any

from pydantic import Field

from agents import asking, catalog
from agents.models.runs import RunStatus
from agents.runs.context import RunContext, RunRequest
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
        examples=[definition.name for definition in catalog.BUILT_IN],
    )
    prompt: Annotated[Text, widget("multiline")] = Field(description="The question.")
    connection: Annotated[Name | None, widget("connection")] = Field(
        None, description="The database for `data` or `supervisor`. By default, the only one."
    )

    def run(self, step: Step) -> Awaitable[Done]:
        def on_event(event: str, data: dict[str, Any]) -> None:
            if event == "token":
                step.stream(data["text"])

        actor = step.context.actor()
        definition = catalog.named(actor.tenant, self.agent)
        request = RunRequest(
            actor=actor,
            question=parse(asking.AskRequest, {"question": self.prompt.render(step.scope)}).question,
            connection=self.connection,
            execution_id=step.context.execution_id,
            on_event=on_event,
            on_usage=step.count,
        )
        return self._ask(step, definition, request)

    async def _ask(self, step: Step, definition: catalog.AgentDefinition, request: RunRequest) -> Done:
        context = await db.off_loop(RunContext)(definition.name, request)
        run = await context.execute(definition.function)
        if run.status != RunStatus.COMPLETED:
            raise NodeError(f'the agent "{definition.name}" failed in run {run.id}: {run.error or "it was cancelled"}')
        return step.done({**context.result.as_json(), "run_id": str(run.id)})
