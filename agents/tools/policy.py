"""The Tool Policy. Every call of a tool, by an agent, a node or the API, goes through `call` and leaves a trace."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.conf import settings

from agents.tools import permits, reads, rules
from agents.tools.call_log import CallRecorder
from agents.tools.contract import AgentCaller, Call, Caller, OutcomeUnknown, Target, Tool, ToolError
from agents.tools.permits import Permit
from agents.tools.redaction import redact
from approvals import requests, uses
from approvals.models import ActionOutcome, Approval, ApprovalStatus
from flows.nodes import outgoing
from flows.services import provenance
from qadra.connections import redirects, turns
from qadra.core import db, jsonvalues
from qadra.core.errors import Forbidden, Invalid, QadraError
from qadra.core.models import Connection

log = logging.getLogger(__name__)

APPROVAL_REQUIRED = "approval_required"
NOT_KEPT = "The call succeeded, but its result was lost with its worker."


@dataclass(frozen=True)
class AvailableTool:
    """A tool that a caller may use, with the tenant's rules applied."""

    tool: Tool
    targets: Sequence[Target] | None
    """None if the tool takes no target. Empty if it has none yet, and so cannot be called."""
    assistant_files_and_stops: bool
    writes: bool = False


def available(caller: Caller) -> list[AvailableTool]:
    """Return the tools that this caller may use, with their targets. This reads the database."""
    return [_available(caller, effective) for effective in permits.usable_tools(caller)]


def _available(caller: Caller, effective: rules.EffectiveTool) -> AvailableTool:
    targets = rules.targets(caller, effective.tool) if effective.tool.targets else None
    return AvailableTool(effective.tool, targets, effective.assistant_files_and_stops, effective.writes)


async def call(
    caller: Caller,
    tool: str,
    target: str | None = None,
    arguments: dict[str, Any] | None = None,
    *,
    approval_id: UUID | None = None,
    idempotency_key: UUID | None = None,
) -> Any:
    """Call a tool and return its result. Await it on the shared event loop.

    A refusal is `Forbidden`, `NotFound`, `Invalid` or `Conflict`, and a failure is a `ToolError`. If the tool's rule
    asks for an approval, a call without `approval_id` is refused with the code `approval_required`.
    """
    recorder = CallRecorder(caller, tool, target, approval_id)
    permit = None
    try:
        permit = await _admit_in_turn(recorder, arguments)
        keyed = replace(permit.call, idempotency_key=idempotency_key)
        recorder.started = True
        with turns.holding(permit.connection), redirects.watching(recorder.redirects):
            result = await _run(permit.tool, keyed, is_once_only=recorder.is_once_only)
    except (QadraError, asyncio.CancelledError) as error:
        await asyncio.shield(db.off_loop(_fail)(recorder, permit, error))
        raise
    return await asyncio.shield(db.off_loop(_conclude)(recorder, permit, result))


async def call_approved(caller: Caller, approval_id: UUID, *, idempotency_key: UUID) -> Any:
    """Make the call that an execution's approval is for. After a crash, the approval says how far the call had come."""
    approval = await db.off_loop(db.one)(Approval.objects.filter(pk=approval_id), "approval")
    if approval.status != ApprovalStatus.CONSUMED:
        # The approved values, since those that they were made from may have changed.
        tool, target, arguments = approval.tool, approval.target, approval.arguments
        try:
            return await call(caller, tool, target, arguments, approval_id=approval.id, idempotency_key=idempotency_key)
        except QadraError as error:
            await db.off_loop(uses.record_refusal)(approval.id, jsonvalues.clean_text(error.message))
            raise
    if approval.outcome == ActionOutcome.SUCCEEDED:
        return NOT_KEPT if approval.result is None and isinstance(caller, AgentCaller) else approval.result
    if approval.outcome == ActionOutcome.FAILED:
        raise ToolError(approval.error)
    await db.off_loop(uses.record)(approval.id, ActionOutcome.UNKNOWN, error="it was interrupted")
    raise OutcomeUnknown(
        f"the outcome of {approval} is unknown, as it was interrupted; it was not repeated, so check the target"
    )


def check(caller: Caller, tool: str, target: str | None = None, arguments: dict[str, Any] | None = None) -> Permit:
    """Return the permit for a call without making the call. A refusal is traced. This reads the database."""
    try:
        permit = permits.permit(caller, tool, target, arguments)
        outgoing.check(permit.outgoing())
        return permit
    except QadraError as error:
        CallRecorder(caller, tool, target).end(error=error)
        raise


def request_approval(
    caller: Caller, tool: str, target: str | None = None, arguments: dict[str, Any] | None = None, *, reason: str = ""
) -> Approval:
    """File a member's request for one call of a risky tool. Once it is approved, an operator makes the call."""
    permit = check(caller, tool, target, arguments)
    if not permit.tool.risky:
        raise Invalid(f'"{tool}" {"may be called at once" if permit.writes else "is read-only"}, and needs no approval')
    action, expires_at = permit.action(), requests.default_expiry()
    permit.signers.require_enough(caller.actor, asked_in=None)
    return requests.create(
        caller.actor, action, asked_in=None, signers=permit.signers, reason=reason, expires_at=expires_at
    )


async def _admit_in_turn(recorder: CallRecorder, arguments: dict[str, Any] | None) -> Permit:
    """Admit a call. One that waits for its turn is checked again afterwards, and only then uses its approval."""
    has_turn = False
    while True:
        # A cancel cannot stop the thread that may be spending the approval, so its end is awaited in any case.
        admission = asyncio.ensure_future(db.off_loop(_admit)(recorder, arguments, has_turn=has_turn))
        try:
            admitted = await asyncio.shield(admission)
        except asyncio.CancelledError:
            await asyncio.gather(admission, return_exceptions=True)
            raise
        if isinstance(admitted, Permit):
            return admitted
        await turns.wait(admitted)
        has_turn = True


def _admit(recorder: CallRecorder, arguments: dict[str, Any] | None, *, has_turn: bool) -> Permit | Connection:
    """Return the permit for a call that may be made now, or the connection whose turn it must first wait for."""
    if isinstance(recorder.caller, AgentCaller):
        recorder.caller = replace(recorder.caller, actor=recorder.caller.current_actor())
    caller = recorder.caller
    permit = permits.permit(caller, recorder.tool, recorder.target, arguments)
    recorder.is_known = True
    outgoing.check(request := permit.outgoing())
    # A Tool node needs the result after a crash, and its state shows it anyway.
    recorder.is_private = permit.is_private and (isinstance(caller, AgentCaller) or not caller.execution_id)
    if permit.needs_approval and not recorder.approval_id:
        raise Forbidden(
            f'"{recorder.tool}" is risky, and needs an approval. {permit.asked_because}', code=APPROVAL_REQUIRED
        )
    if permit.connection and permit.connection.rate and not has_turn:
        return permit.connection
    if recorder.approval_id:
        action, seconds = permit.exact_action(), _seconds(permit.tool)
        execution_id = caller.journal_id if isinstance(caller, AgentCaller) else caller.execution_id
        uses.consume(
            caller.actor,
            recorder.approval_id,
            action,
            signers=permit.signers,
            execution_id=execution_id,
            seconds=seconds,
        )
        recorder.used_approval = True
    outgoing.show(request)
    recorder.is_once_only = permit.writes or recorder.used_approval
    if permit.connection:  # before the call, since even its error may tell of what is there
        reads.record(caller, [provenance.connection(permit.connection.id)])
    return permit


async def _run(tool: Tool, call: Call, *, is_once_only: bool) -> Any:
    kind = OutcomeUnknown if is_once_only else ToolError
    try:
        async with asyncio.timeout(_seconds(tool)):
            result = await tool.run(call)
    except TimeoutError:
        raise kind(f'"{tool.name}" gave no result within {_seconds(tool):g} s') from None
    except QadraError as error:
        error.message = jsonvalues.clean_text(redact(error.message) if tool.redacted else error.message)
        raise
    except Exception as error:
        log.exception('the tool "%s" raised an unexpected error', tool.name)
        raise kind(f'"{tool.name}" failed with {type(error).__name__}; the log has the cause') from None
    try:
        return jsonvalues.clean(result, max_bytes=settings.QADRA_RAILS.state_bytes)
    except QadraError as error:
        if is_once_only:  # a plain failure would say that it may be tried again
            raise OutcomeUnknown(f'"{tool.name}" was called, but its result is refused: {error.message}') from None
        raise


def _conclude(recorder: CallRecorder, permit: Permit, result: Any) -> Any:
    # Only now, so that a call which is made again after a crash is not judged by its own result.
    reads.record_untrusted(recorder.caller, permit.tool, permit.connection, recorder.redirects)
    recorder.end(result=(shown := redact(result) if permit.tool.redacted else result))
    return shown


def _fail(recorder: CallRecorder, permit: Permit | None, error: BaseException) -> None:
    if permit and isinstance(error, QadraError):  # whose message may quote a reply
        reads.record_untrusted(recorder.caller, permit.tool, permit.connection, recorder.redirects)
    recorder.end(error=error)


def _seconds(tool: Tool) -> float:
    return tool.seconds or settings.QADRA_TOOL_SECONDS
