"""The Tool Policy. Every call of a tool, by an agent, a node or the API, goes through `call` and leaves a trace."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings

from agents.tools import permits, rules
from agents.tools.call_log import CallRecorder
from agents.tools.contract import Caller, OutcomeUnknown, Target, Tool, ToolError
from agents.tools.permits import Permit
from agents.tools.redaction import redact
from approvals import requests, uses
from approvals.models import Approval
from qadra.core import db, jsonvalues
from qadra.core.errors import Forbidden, Invalid, QadraError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AvailableTool:
    """A tool that a caller may use, with the tenant's rules applied."""

    tool: Tool
    targets: Sequence[Target] | None
    """None if the tool takes no target. Empty if it has none yet, and so cannot be called."""


def available(caller: Caller) -> list[AvailableTool]:
    """Return the tools that this caller may use, with their targets. This reads the database."""
    usable = [effective.tool for effective in permits.usable_tools(caller)]
    return [AvailableTool(tool, rules.targets(caller, tool) if tool.targets else None) for tool in usable]


async def call(
    caller: Caller,
    tool: str,
    target: str | None = None,
    arguments: dict[str, Any] | None = None,
    *,
    approval_id: UUID | None = None,
) -> Any:
    """Call a tool and return its result. Await it on the shared event loop.

    A refusal is `Forbidden`, `NotFound`, `Invalid` or `Conflict`, and a failure is a `ToolError`. A risky tool needs
    `approval_id`, and is otherwise refused with the code `approval_required`.
    """
    recorder = CallRecorder(caller, tool, target, approval_id)
    # A cancel cannot stop the thread that may be spending the approval, so its end is awaited in any case.
    admission = asyncio.ensure_future(db.off_loop(_admit)(recorder, arguments))
    try:
        permit = await asyncio.shield(admission)
        recorder.started = True
        result = await _run(permit)
    except (QadraError, asyncio.CancelledError) as error:
        await asyncio.gather(admission, return_exceptions=True)
        await asyncio.shield(db.off_loop(recorder.end)(error=error))
        raise
    await asyncio.shield(db.off_loop(recorder.end)(result=result))
    return result


def check(caller: Caller, tool: str, target: str | None = None, arguments: dict[str, Any] | None = None) -> Permit:
    """Return the permit for a call without making the call. A refusal is traced. This reads the database."""
    try:
        return permits.permit(caller, tool, target, arguments)
    except QadraError as error:
        CallRecorder(caller, tool, target).end(error=error)
        raise


def request_approval(
    caller: Caller, tool: str, target: str | None = None, arguments: dict[str, Any] | None = None, *, reason: str = ""
) -> Approval:
    """File a request for one call of a risky tool. Once it is approved, an operator makes the call."""
    permit = check(caller, tool, target, arguments)
    if not permit.tool.risky:
        raise Invalid(f'"{tool}" is read-only, and needs no approval')
    action, expires_at = permit.action(), requests.default_expiry()
    return requests.create(caller.actor, action, asked_in=caller.execution_id, reason=reason, expires_at=expires_at)


def _admit(recorder: CallRecorder, arguments: dict[str, Any] | None) -> Permit:
    caller = recorder.caller
    permit = permits.permit(caller, recorder.tool, recorder.target, arguments)
    recorder.is_known = True
    # A node needs the result after a crash, and its state shows it anyway.
    recorder.is_private = permit.is_private and not caller.execution_id
    if recorder.approval_id:
        action, seconds = permit.action(), _seconds(permit.tool)
        uses.consume(caller.actor, recorder.approval_id, action, execution_id=caller.execution_id, seconds=seconds)
        recorder.used_approval = True
    elif permit.tool.risky:
        raise Forbidden(f'"{recorder.tool}" is risky, and needs an approval', code="approval_required")
    return permit


async def _run(permit: Permit) -> Any:
    tool = permit.tool
    try:
        async with asyncio.timeout(_seconds(tool)):
            result = jsonvalues.clean(await tool.run(permit.call), max_bytes=settings.QADRA_RAILS.state_bytes)
    except TimeoutError:
        kind = OutcomeUnknown if tool.risky else ToolError
        raise kind(f'"{tool.name}" gave no result within {_seconds(tool):g} s') from None
    except QadraError as error:
        error.message = jsonvalues.clean_text(redact(error.message) if tool.redacted else error.message)
        raise
    except Exception as error:
        log.exception('the tool "%s" raised an unexpected error', tool.name)
        kind = OutcomeUnknown if tool.risky else ToolError
        raise kind(f'"{tool.name}" failed with {type(error).__name__}; the log has the cause') from None
    return await asyncio.to_thread(redact, result) if tool.redacted else result


def _seconds(tool: Tool) -> float:
    return tool.seconds or settings.QADRA_TOOL_SECONDS
