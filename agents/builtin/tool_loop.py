"""The bounded tool loop of the assistant and of a tenant's own agents. The model proposes, and the policy decides."""

from dataclasses import dataclass, field
from typing import Any

from agents.builtin import knowledge, toolset
from agents.runs.context import ModelCallListener, RunContext
from agents.runs.prompts import fit
from agents.runs.schemas import RequestedApproval
from agents.tools import policy
from qadra.core import db, jsonvalues
from qadra.core.errors import Forbidden, Invalid, QadraError, did_you_mean
from qadra.llm.completion import Prompt
from qadra.llm.dialogue import Dialogue, ToolRequest
from qadra.llm.replies import without_reasoning

MAX_CALLS_PER_TURN = 10

_MAY_REPEAT_THE_QUESTION = ("knowledge_search", "run_flow", "sql_schema")


@dataclass(frozen=True, kw_only=True)
class ToolLoop:
    instructions: str
    model: str | None = None
    max_turns: int = 8

    async def __call__(self, context: RunContext) -> None:
        executor = ToolExecutor(context, await db.off_loop(toolset.build)(context.caller))
        request = context.request
        prompt = Prompt(text=request.question, system=self.instructions, earlier=request.history, model=self.model)
        dialogue = Dialogue(prompt, [entry.spec for entry in executor.entries.values()])
        results: list[tuple[ToolRequest, str]] = []
        for turn in range(1, self.max_turns + 1):
            with context.step("think", "model") as step:
                reply = await dialogue.turn(ModelCallListener(step, context, is_streamed=True), results)
            if not reply.calls:
                return _conclude(context, jsonvalues.clean_text(without_reasoning(reply.text)).strip())
            if turn < self.max_turns:  # or nothing would read the results
                texts = [await executor.execute(call, index) for index, call in enumerate(reply.calls)]
                results = list(zip(reply.calls, fit(texts), strict=True))
        raise QadraError(f"it still wanted tools after {self.max_turns} turns, which is its limit", code="turn_limit")


def _conclude(context: RunContext, text: str) -> None:
    """Set the answer, and add a note for each approval request, since a model may claim that the action was taken."""
    result = context.result
    if not (text or result.approvals or result.executions):
        raise QadraError("the model's reply is empty", code="empty_reply")
    result.answer, result.answered = text, True
    if result.sources:
        knowledge.keep_cited(context)
    for request in result.approvals:
        action = f"{request.tool} on {request.target}" if request.target else request.tool
        note = f"\n\nI asked for approval to run {action} (request {request.id}). It has not been run."
        result.answer = (result.answer + note).strip()
        context.request.on_event("token", {"text": note})


@dataclass
class ToolExecutor:
    context: RunContext
    entries: dict[str, toolset.ToolsetEntry]
    requested: set[str] = field(default_factory=set)

    async def execute(self, call: ToolRequest, index: int) -> str:
        """Make a call and return its result as text. An error is returned too, so the model can try something else."""
        if index >= MAX_CALLS_PER_TURN:
            return f"Error: at most {MAX_CALLS_PER_TURN} calls are made in one turn."
        try:
            return jsonvalues.dumps(await self._result(call))
        except QadraError as error:
            return f"Error: {error.message}"

    async def _result(self, call: ToolRequest) -> Any:
        entry = self.entries.get(call.name)
        if entry is None or call.arguments is None:
            name = self.context.scrub(call.name)[:100]
            with self.context.step("use_tool", "tool", tool=name):
                if entry:
                    raise Invalid("the arguments must be a JSON object")
                raise Forbidden(f'there is no tool "{name}" for you{did_you_mean(name, self.entries)}')
        target, arguments = entry.parse_call(call.arguments)
        if entry.is_risky:
            return await self._request_approval(entry.tool, target, arguments)
        is_traced = entry.tool not in _MAY_REPEAT_THE_QUESTION
        return await self.context.call_tool("use_tool", entry.tool, target, arguments, traced=is_traced)

    async def _request_approval(self, tool: str, target: str | None, arguments: dict[str, Any]) -> str:
        context, action = self.context, jsonvalues.dumps([tool, target, arguments])
        if action not in self.requested:
            with context.step("request_approval", "tool", tool=tool, target=target) as step:
                step.input = context.for_trace(arguments)
                reason = f'The agent "{context.run.agent}" asks for this, in the run {context.run.id}.'
                request_approval = db.off_loop(policy.request_approval)
                approval = await request_approval(context.caller, tool, target, arguments, reason=reason)
                step.output = {"approval_id": str(approval.id)}
            self.requested.add(action)
            context.result.approvals.append(RequestedApproval(id=approval.id, tool=tool, target=target or ""))
        return "Not run. A request for approval has been filed, and a person must decide it. Say so."
