from collections.abc import Awaitable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from agents import asking, catalog, direct_runs
from agents.builtin import grants, running
from agents.builtin.context import AgentFunction, RunContext, RunRequest
from agents.builtin.tool_loop import DEFAULT_MAX_TURNS, ToolLoop
from agents.builtin.toolset import MAX_TOOLS
from agents.runs.privacy import Vault
from agents.tools.contract import Grant
from flows.graph.keys import Name, widget
from flows.graph.spec import Finding
from flows.graph.templates import Integer, Text, Value
from flows.nodes import model_option
from flows.nodes.contract import Done, Node, NodeError, Step
from flows.nodes.llm import as_note, chat_messages
from flows.nodes.model_option import ModelOption
from flows.nodes.output_schema import OutputSchema
from knowledge.nodes import options as knowledge_options
from knowledge.selection import Selection
from qadra.core.actors import Actor
from qadra.core.errors import NotFound, QadraError
from qadra.core.schemas import parse
from qadra.llm.completion import ChatMessage

_BUILT_IN = tuple(definition.name for definition in catalog.BUILT_IN)
_OF_A_TOOL_LOOP = ("instructions", "tools", "max_turns", "output_schema")


class Turns(Integer):
    most = 1_000


class Agent(Node):
    """Has an agent work on a question with its tools, and streams its answer.

    Give `instructions` and `tools`, or name an `agent`. A risky tool waits for an approval, and the agent then goes on.
    A run that fails is a failure of the node, and a `retry` goes on from the call that failed.
    """

    category = "Agents"
    keywords = ("ai", "assistant", "tools")
    headline = ("agent", "prompt")
    result = "`{answer, output, answered, sources, sql, columns, rows, findings, approvals, run_id, …}`"
    replays_calls = True

    prompt: Annotated[Text, widget("multiline")] = Field(description="The question.")
    instructions: Annotated[Text | None, widget("multiline")] = Field(
        None, description="Its role, and how it should work."
    )
    tools: Annotated[list[Name] | None, widget("tools")] = Field(
        None, max_length=MAX_TOOLS, description="What the agent may call: tools, flows by name, and `ask_person`."
    )
    agent: Annotated[str | None, widget("agent")] = Field(
        None,
        pattern=r"^[A-Za-z0-9_-]{1,64}$",
        description="In place of instructions: `data`, `knowledge`, `ops`, `supervisor`, or one of the tenant's own.",
        examples=list(_BUILT_IN),
    )
    connection: Annotated[Name | None, widget("connection")] = Field(
        None, description="The database to ask, if there are several, or a connection that is only for some roles."
    )
    collection: knowledge_options.CollectionsOption = None
    metadata: knowledge_options.MetadataFilterOption = None
    model: ModelOption = Field(
        None, description="`NAME:MODEL` or `provider:name`. By default, the agent's, or the tenant's."
    )
    max_turns: Turns | None = Field(
        None, description=f"The most turns of the model. By default, the agent's, or {DEFAULT_MAX_TURNS}."
    )
    messages: Value | None = Field(None, description="Earlier turns, as a list of `{role, content}`: `{{ history }}`.")
    output_schema: OutputSchema | None = Field(None, description="A JSON Schema. The answer that fits it is `output`.")

    @model_validator(mode="after")
    def _has_one_agent(self) -> Self:
        if not (self.agent or self.instructions or self.tools):
            raise ValueError('it needs "instructions" and "tools", or else an "agent"')
        if self.agent in _BUILT_IN:
            for name in (name for name in _OF_A_TOOL_LOOP if _is_given(getattr(self, name))):
                raise ValueError(f'the agent "{self.agent}" follows fixed steps, so it takes no "{name}"')
        self._grant  # noqa: B018 - which refuses a name that can never work
        return self

    @cached_property
    def _grant(self) -> Grant | None:
        """What the node's `tools` give, or None if the agent has its own."""
        is_given = self.tools is not None and self.agent not in _BUILT_IN
        return grants.parse(self.tools or (), self.connection) if is_given or not self.agent else None

    def connection_names(self) -> frozenset[str]:
        return self._grant.connections if self._grant else super().connection_names()

    def option_naming(self, connection: str) -> str | None:
        return super().option_naming(connection) or "tools"

    def flows_as_tools(self) -> frozenset[str]:
        return frozenset(self._grant.flows if self._grant else ())

    def tenant_warnings(self, actor: Actor) -> Iterable[Finding]:
        yield from knowledge_options.warnings(actor, self.collection)
        if self.agent and self.agent not in _BUILT_IN:
            try:
                catalog.named(actor.tenant, self.agent)
            except NotFound as error:
                yield Finding("agent", error.message)
        if self.model or not self.agent or self.agent in _BUILT_IN:  # a custom agent may have a model of its own
            yield from model_option.problems(self.model, actor)
        if self._grant:
            yield from (Finding("tools", message) for message in grants.missing(actor, self._grant))

    def model_name(self) -> str | None:
        return model_option.written_name(self.model)

    def run(self, step: Step) -> Awaitable[Done]:
        if step.context.is_agent_run:
            return self._ask(*direct_runs.load(step))
        try:
            return self._ask_in_flow(step, self._render(step))
        except QadraError as error:  # it counts only if the inputs have not been recorded
            return self._ask_in_flow(step, error)

    def _render(self, step: Step) -> dict[str, Any]:
        scope, selection = step.scope, knowledge_options.selection(step, self.collection, self.metadata)
        return {
            **selection.model_dump(exclude_none=True),
            "question": parse(asking.AskRequest, {"question": self.prompt.render(scope)}).question,
            "history": [vars(turn) for turn in chat_messages(self.messages.render(scope))] if self.messages else [],
            "instructions": self.instructions.render(scope) if self.instructions else "",
            "model": model_option.render(self.model, step) or "",
            "max_turns": self.max_turns.render(scope) if self.max_turns else None,
        }

    async def _ask_in_flow(self, step: Step, rendered: dict[str, Any] | QadraError) -> Done:
        """Ask with the inputs that the step began with, since another branch may change state while it waits."""

        def inputs() -> dict[str, Any]:
            if isinstance(rendered, QadraError):
                raise rendered
            return rendered

        # After an edit, every call is made again if any of this has changed. A new limit on turns changes nothing.
        current = {} if isinstance(rendered, QadraError) else rendered
        options = [self.agent, self.tools, self.connection, self.output_schema]
        given = await step.call(
            "inputs", inputs, request=[current | {"max_turns": None}, options], about={"hidden": True}
        )
        request = RunRequest(
            # Approvers are told who asks, so an agent lends its name only if it has its own tools.
            agent=self.agent if self.agent and not self._grant else f"node:{step.node_id}"[:64],
            question=given["question"],
            connection=self.connection,
            history=[ChatMessage(**turn) for turn in given.get("history", ())],
            model=given.get("model") or None,
            grant=self._grant,
            selection=Selection(collection=given.get("collection"), metadata=given.get("metadata")),
            based_on=self.agent,
        )
        function = catalog.function_of(self.agent) if self.agent else ToolLoop()
        if isinstance(function, ToolLoop):
            instructions, turns = given.get("instructions") or None, (current or given).get("max_turns")
            function = replace(function, instructions=instructions, max_turns=turns, output_schema=self.output_schema)
        return await self._ask(RunContext(step, request, Vault()), function)

    async def _ask(self, context: RunContext, function: AgentFunction) -> Done:
        ending = await running.execute(context, function)
        if ending.failure:
            agent = f'the agent "{self.agent}"' if self.agent else "the agent"
            raise NodeError(f"{agent} failed in run {context.id}: {context.scrub(ending.error)}") from ending.failure
        if context.is_direct:  # its answer may quote the question, and is in its run
            return Done()
        output = {"output": context.output} if self.output_schema else {}
        result = {**context.result.as_json(), **output, "run_id": str(context.id)}
        return context.step.done(result, note=as_note(context.models.notes))


def _is_given(value: object) -> bool:
    """Return whether an option has a value. A form leaves one that was cleared empty."""
    return bool(value.source if isinstance(value, Text) else value)
