"""Carrying out what a model asks for in one turn. The model proposes, and the policy decides."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NoReturn
from uuid import UUID

from agents.builtin import flow_tool, knowledge, people, start_order
from agents.builtin.context import RUN_STOPPED, RunContext
from agents.builtin.grants import ASK_PERSON
from agents.builtin.knowledge_tool import KNOWLEDGE_SEARCH
from agents.builtin.toolset import ToolsetEntry
from agents.runs.prompts import Excerpt, fit
from agents.runs.schemas import RequestedApproval
from agents.runs.traces import REQUEST_APPROVAL
from agents.tools import confinement, permits, policy
from agents.tools.contract import OutcomeUnknown
from approvals import node as approval_node
from approvals.models import ApprovalStatus
from flows.nodes.contract import CallError, Child
from flows.services import provenance, visibility
from flows.services.deciders import NobodyCanDecide
from knowledge.confinement import impose
from qadra.connections import turns
from qadra.core import db, jsonvalues
from qadra.core.errors import Forbidden, Invalid, QadraError, did_you_mean
from qadra.core.models import Connection
from qadra.llm.dialogue import ModelTurn, ToolRequest
from qadra.llm.replies import without_reasoning

MAX_CALLS_PER_TURN = 10

_OUTCOME_UNKNOWN = "\nThe outcome is unknown: the action may have happened. Do not repeat it without checking."
_MAY_REPEAT_THE_QUESTION = (KNOWLEDGE_SEARCH.name, flow_tool.RUN_FLOW.name, "sql_schema", ASK_PERSON)


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    key: str
    entry: ToolsetEntry
    target: str | None
    arguments: dict[str, Any]
    why: str

    @property
    def request(self) -> tuple[str, str | None, dict[str, Any]]:
        return self.entry.tool, self.target, self.arguments

    @property
    def action(self) -> str:
        return f"{self.entry.tool} on {self.target}" if self.target else self.entry.tool

    def approval(self, approval_id: UUID) -> RequestedApproval:
        return RequestedApproval(id=approval_id, tool=self.entry.tool, target=self.target or "")

    def step(self, name: str) -> dict[str, Any]:
        is_private = name != REQUEST_APPROVAL and self.entry.tool in _MAY_REPEAT_THE_QUESTION
        step = {"name": name, "kind": "tool", "tool": self.entry.tool, "target": self.target, "input": self.arguments}
        return step | ({"private": True} if is_private else {})


@dataclass
class Outcome:
    """What came of one call. An error is told to the model like any result, so that it can try something else."""

    text: str | Excerpt = ""
    search: dict[str, Any] | None = None
    error: CallError | None = None
    approval: RequestedApproval | None = None
    execution_id: UUID | None = None
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What a tool's rule says of one call."""

    needs_approval: bool
    writes: bool = False
    turn: Connection | None = None
    """The connection whose turn the call has waited for already."""


@dataclass
class ToolExecutor:
    context: RunContext
    entries: dict[str, ToolsetEntry]
    in_order: bool
    ruled: Collection[str] = ()
    """The tools that, as the run began, could write or need an approval."""
    notes: list[str] = field(default_factory=list)
    """What the answer must say, whatever the model claims."""
    _filed: set[str] = field(default_factory=set)

    async def execute(self, turn_key: str, turn: ModelTurn) -> list[str]:
        """Make a turn's calls, and return their results as text for the model, in the order in which it asked."""
        making = [
            partial(self._make, f"{turn_key}/{n}", request, turn.text, slot)
            for n, request, slot in zip(count(1), turn.calls, start_order.slots(), strict=False)
        ]
        made, refused = making[:MAX_CALLS_PER_TURN], making[MAX_CALLS_PER_TURN:]
        outcomes = [await make() for make in made] if self.in_order else await asyncio.gather(*(m() for m in made))
        if stops := [each.error for each in outcomes if each.error and each.error.code in RUN_STOPPED]:
            raise QadraError(stops[0].message, code=stops[0].code) from ExceptionGroup("the stopped calls", stops)
        too_many = f"Error: at most {MAX_CALLS_PER_TURN} calls are made in one turn."
        return fit([*map(self._add_to_result, outcomes), *(too_many for _ in refused)])

    def _add_to_result(self, outcome: Outcome) -> str | Excerpt:
        """Note an outcome in the run's result, and return it for the model. The order must be the same in a replay."""
        result = self.context.result
        result.approvals += filter(None, [outcome.approval])
        result.executions += filter(None, [outcome.execution_id])
        self.notes += [outcome.note] if outcome.note and outcome.note not in self.notes else []
        if outcome.error:
            is_unknown = outcome.error.code == OutcomeUnknown.code
            return f"Error: {outcome.error.message}{_OUTCOME_UNKNOWN if is_unknown else ''}"
        if outcome.search:
            hits = knowledge.add_sources(self.context, outcome.search["results"])
            return jsonvalues.dumps(outcome.search | {"results": hits})
        return outcome.text

    async def _make(self, key: str, request: ToolRequest, said: str, slot: start_order.StartSlot) -> Outcome:
        outcome = Outcome()
        try:
            if (entry := self.entries.get(request.name)) is None or request.arguments is None:
                step = {"name": "use_tool", "kind": "tool", "tool": self.context.scrub(request.name)[:100]}
                await slot.reach()
                await self.context.call(f"{key}-refused", partial(self._refuse, step["tool"], entry), step=step)
            else:
                target, arguments = entry.parse_call(request.arguments)
                why = str(request.arguments.get(entry.reason_key or "") or without_reasoning(said)).strip()
                key = f"{key}-{request.name}"
                call = ToolCall(key=key, entry=entry, target=target, arguments=arguments, why=why)
                verdict = await self._consult_rule(call, slot)
                await slot.reach()
                await self._carry_out(call, verdict, outcome)
        except CallError as error:
            outcome.error = error
            if error.code in (visibility.NO_READER, NobodyCanDecide.code):
                outcome.note = f"I could not use {request.name}: {error.message}."
        finally:
            slot.leave()
        return outcome

    async def _refuse(self, name: str, entry: ToolsetEntry | None) -> NoReturn:
        if entry:
            raise Invalid("the arguments must be a JSON object")
        raise Forbidden(f'there is no tool "{name}" for you{did_you_mean(name, self.entries)}')

    async def _carry_out(self, call: ToolCall, verdict: Verdict, outcome: Outcome) -> None:
        if call.entry.kind == "person":
            return await self._ask_person(call, outcome)
        if call.entry.kind == "child":
            return await self._run_child(call, outcome)
        if not verdict.needs_approval:
            work = partial(self.context.use_tool, call.key, *call.request)
            try:
                with turns.holding(verdict.turn):
                    return await self._use(call, outcome, work, is_write=verdict.writes)
            except CallError as error:
                if error.code != policy.APPROVAL_REQUIRED:  # or else its rule has come to hold meanwhile
                    raise
        return await (self._use_if_approved if call.entry.waits else self._file_request)(call, outcome)

    async def _consult_rule(self, call: ToolCall, slot: start_order.StartSlot) -> Verdict:
        """Record which way a call goes, so that a replay takes the same. The policy checks again as it is made."""
        if call.entry.kind != "policy" or call.entry.tool not in self.ruled:
            return Verdict(needs_approval=call.entry.is_risky)
        turn = None

        def find_permit() -> permits.Permit | None:
            caller = self.context.caller()
            try:
                return permits.permit(caller, *call.request)
            except QadraError:  # the call itself is then refused, where the trace shows it
                return None

        async def consult() -> dict[str, bool]:
            nonlocal turn
            if (permit := await db.off_loop(find_permit)()) is None:
                return {"needs_approval": call.entry.is_risky, "writes": True}
            if permit.connection and permit.connection.rate and not permit.needs_approval:
                slot.leave()
                # Before the write's start, or a crash in the queue would leave its outcome unknown.
                await turns.wait(turn := permit.connection)
            return {"needs_approval": permit.needs_approval, "writes": permit.writes}

        return Verdict(**await self.context.call(f"{call.key}/rule", consult), turn=turn)

    async def _use(
        self,
        call: ToolCall,
        outcome: Outcome,
        work: Callable[[], Awaitable[Any]],
        *,
        approval_key: str | None = None,
        is_write: bool = False,
    ) -> None:
        """Make the recorded call that runs a tool. Only as much of its result is recorded as a model could be shown."""
        whole = None

        async def recorded() -> dict[str, Any]:
            nonlocal whole
            whole = await work()
            if isinstance(whole, dict) and call.entry.tool == KNOWLEDGE_SEARCH.name:
                return {"search": whole}
            return (
                whole if isinstance(whole, dict) and call.entry.flow else Excerpt.of(jsonvalues.dumps(whole))._asdict()
            )

        result = await self.context.call(
            f"{approval_key}/use" if approval_key else call.key,
            recorded,
            step=call.step("use_tool"),
            output=lambda _: whole,
            depends_on=approval_key,
            risky=is_write,
            is_timed=not (approval_key or is_write),  # to interrupt an action would leave its outcome unknown
        )
        if "execution_id" in result:
            await self._await_flow(call, outcome, UUID(result["execution_id"]))
        elif "search" in result:
            outcome.search = result["search"]
        else:
            outcome.text = Excerpt(**result)

    async def _use_if_approved(self, call: ToolCall, outcome: Outcome) -> None:
        context, key = self.context, f"{call.key}/approval"
        ask = partial(db.off_loop(people.ask_for_approval), context, *call.request, call.why)
        reply = await context.call(key, ask, step=call.step(REQUEST_APPROVAL))
        approval_id, decision = UUID(reply["wait_id"]), approval_node.decision(reply["answer"])
        outcome.approval = call.approval(approval_id)

        async def use() -> Any:
            caller = await db.off_loop(context.caller)()
            idempotency_key = context.idempotency_key(call.key, *call.request)
            return await policy.call_approved(caller, approval_id, idempotency_key=idempotency_key)

        async def refusal() -> str:
            if decision["status"] == ApprovalStatus.EXPIRED:
                return "Not run: the request expired before anyone approved it."
            comment = f" Their comment: {decision['comment']}" if decision["comment"] else ""
            return f"Not run: {decision['decided_by']} rejected it.{comment}"

        if decision["status"] == ApprovalStatus.APPROVED:
            await self._use(call, outcome, use, approval_key=key)
        else:  # a retry or a fork keeps a decision only with a call that depends on it
            outcome.text = await context.call(f"{key}/refusal", refusal, depends_on=key, is_timed=False)

    async def _file_request(self, call: ToolCall, outcome: Outcome) -> None:
        async def file() -> dict[str, str]:
            new_id = self.context.idempotency_key(call.key, *call.request)
            await db.off_loop(people.file_request)(self.context, new_id, *call.request)
            return {"approval_id": str(new_id)}

        if (action := jsonvalues.dumps(call.request)) not in self._filed:
            step = call.step(REQUEST_APPROVAL)
            filed = await self.context.call(f"{call.key}/request", file, step=step)
            self._filed.add(action)
            outcome.approval = call.approval(approval_id := UUID(filed["approval_id"]))
            outcome.note = f"I asked for approval to run {call.action} (request {approval_id}). It has not been run."
        outcome.text = "Not run. A request for approval has been filed, and a person must decide it. Say so."

    async def _await_flow(self, call: ToolCall, outcome: Outcome, execution_id: UUID) -> None:
        async def wait() -> dict[str, Any]:
            caller = await db.off_loop(self.context.caller)()
            ended = await flow_tool.outcome(caller.actor, execution_id)
            await db.off_loop(provenance.copy_untrusted)([execution_id], to=self.context.step.context.root_id)
            return Excerpt.of(jsonvalues.dumps(ended))._asdict()

        outcome.execution_id = execution_id
        step = {"hidden": True, "execution_id": str(execution_id), "seconds": flow_tool.wait_seconds()}
        outcome.text = Excerpt(**await self.context.call(f"{call.key}/outcome", wait, step=step))

    async def _run_child(self, call: ToolCall, outcome: Outcome) -> None:
        async def child() -> Child:
            caller = await db.off_loop(self.context.caller)()
            selection = await db.off_loop(confinement.of)(caller)

            def on_start(child_id: UUID) -> None:
                flow_tool.pass_on(caller, child_id, self.context.step.context.root_id)
                impose(child_id, selection)
                self.context.withdraw_if_cancelled()

            return Child(flow=call.target or "", input=call.arguments["input"], on_start=on_start)

        ended = await self.context.call(call.key, child, step=call.step("use_tool"))
        outcome.execution_id, outcome.text = UUID(ended["execution_id"]), jsonvalues.dumps(ended)

    async def _ask_person(self, call: ToolCall, outcome: Outcome) -> None:
        ask = partial(db.off_loop(people.ask_person), self.context, call.arguments)
        reply = await self.context.call(call.key, ask, step=call.step(call.entry.tool))
        outcome.text = jsonvalues.dumps(reply["answer"]) if reply["answer"] else "Nobody answered."
