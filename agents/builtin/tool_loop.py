"""The bounded tool loop of the assistant and of a tenant's own agents. The model proposes, and the policy decides."""

from dataclasses import dataclass, field
from typing import Any

from agents.builtin import knowledge, toolset
from agents.runs.context import Listener, Work
from agents.runs.prompts import fit
from agents.runs.schemas import Requested
from agents.tools import policy
from qadra.core import db, jsonvalues
from qadra.core.errors import Forbidden, Invalid, QadraError, did_you_mean
from qadra.llm.completion import Prompt
from qadra.llm.dialogue import Call, Dialogue
from qadra.llm.replies import without_reasoning

MAX_CALLS_A_TURN = 10

_MAY_REPEAT_THE_QUESTION = ("knowledge_search", "run_flow", "sql_schema")


@dataclass(frozen=True, kw_only=True)
class ToolLoop:
    instructions: str
    model: str | None = None
    max_turns: int = 8

    async def __call__(self, work: Work) -> None:
        hands = _Hands(work, await db.off_loop(toolset.of)(work.caller))
        prompt = Prompt(text=work.question, system=self.instructions, earlier=work.brief.earlier, model=self.model)
        dialogue = Dialogue(prompt, [entry.offer for entry in hands.menu.values()])
        results: list[tuple[Call, str]] = []
        for turn in range(1, self.max_turns + 1):
            with work.step("think", "model") as step:
                said = await dialogue.turn(Listener(step, work, is_shown=True), results)
            if not said.calls:
                return _conclude(work, jsonvalues.clean_text(without_reasoning(said.text)).strip())
            if turn < self.max_turns:  # or nothing would read the results
                texts = [await hands.do(call, place) for place, call in enumerate(said.calls)]
                results = list(zip(said.calls, fit(texts), strict=True))
        raise QadraError(f"it still wanted tools after {self.max_turns} turns, which is its limit", code="turn_limit")


def _conclude(work: Work, text: str) -> None:
    """That an action only waits for approval is said here, since a model may claim to have taken it."""
    outcome = work.outcome
    if not (text or outcome.approvals or outcome.executions):
        raise QadraError("the model's reply is empty", code="empty_reply")
    outcome.answer, outcome.answered = text, True
    if outcome.sources:
        knowledge.keep_cited(work)
    for request in outcome.approvals:
        action = f"{request.tool} on {request.target}" if request.target else request.tool
        note = f"\n\nI asked for approval to run {action} (request {request.id}). It has not been run."
        outcome.answer = (outcome.answer + note).strip()
        work.brief.tell("token", {"text": note})


@dataclass
class _Hands:
    work: Work
    menu: dict[str, toolset.Entry]
    filed: set[str] = field(default_factory=set)

    async def do(self, call: Call, place: int) -> str:
        """What to tell the model. A refusal or a failure is told too, so that it can try something else."""
        if place >= MAX_CALLS_A_TURN:
            return f"Error: at most {MAX_CALLS_A_TURN} calls are made in one turn."
        try:
            return jsonvalues.dumps(await self._result(call))
        except QadraError as error:
            return f"Error: {error.message}"

    async def _result(self, call: Call) -> Any:
        entry = self.menu.get(call.name)
        if entry is None or call.arguments is None:
            name = self.work.scrub(call.name)[:100]
            with self.work.step("use_tool", "tool", tool=name):
                if entry:
                    raise Invalid("the arguments must be a JSON object")
                raise Forbidden(f'there is no tool "{name}" for you{did_you_mean(name, self.menu)}')
        target, arguments = entry.read(call.arguments)
        if entry.is_risky:
            return await self._request(entry.tool, target, arguments)
        is_traced = entry.tool not in _MAY_REPEAT_THE_QUESTION
        return await self.work.use("use_tool", entry.tool, target, arguments, traced=is_traced)

    async def _request(self, tool: str, target: str | None, arguments: dict[str, Any]) -> str:
        work, action = self.work, jsonvalues.dumps([tool, target, arguments])
        if action not in self.filed:
            with work.step("request_approval", "tool", tool=tool, target=target, input=work.traced(arguments)) as step:
                reason = f'The agent "{work.run.agent}" asks for this, in the run {work.run.id}.'
                filed = await db.off_loop(policy.request_approval)(work.caller, tool, target, arguments, reason=reason)
                step.output = {"approval_id": str(filed.id)}
            self.filed.add(action)
            work.outcome.approvals.append(Requested(id=filed.id, tool=tool, target=target or ""))
        return "Not run. A request for approval has been filed, and a person must decide it. Say so."
