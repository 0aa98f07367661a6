"""Reading what came of a request, as the text of a reply or as an error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from agents import access
from agents.chat import conversations
from agents.models.conversations import Message
from agents.models.runs import RunStatus
from agents.openai_api.live_text import before_stop
from agents.openai_api.starting import Started
from agents.runs import presenters as runs
from agents.runs.privacy import restore
from agents.runs.schemas import RunResponse
from agents.waiting import to_show
from flows.graph.fields import ALWAYS_ACCEPTED
from flows.graph.templates import as_text
from flows.models import Execution
from flows.services import presenters as flows
from flows.services.schemas import ExecutionSummary, UsageResponse
from flows.status import ENDED, ExecutionStatus
from qadra.core.actors import Actor
from qadra.core.errors import Forbidden, QadraError

MAX_LISTED_QUESTIONS = 10


class ExecutionFailed(QadraError):
    """This is never a 5xx, on which many clients repeat the request, and with it the actions that were taken."""

    code = "execution_failed"
    status = 424


@dataclass(frozen=True, kw_only=True)
class Reply:
    answer: str = ""
    notes: Sequence[str] = ()
    """What Qadra says after the answer: its sources, and what has not finished."""
    status: ExecutionStatus
    link: str
    usages: Sequence[UsageResponse]

    def text(self, stop: Sequence[str]) -> str:
        """Return the reply's text. A stop sequence ends only the answer, so that a link is never lost to one."""
        return "\n\n".join(filter(None, [before_stop(self.answer, stop), *self.notes]))


def collect(actor: Actor, started: Started, site: str) -> Reply:
    """Return the reply as it now stands, or raise its failure. `site` is the address that links start with."""
    link = site + reverse("execution", args=[started.execution.id])
    if started.execution.is_agent_run:
        return _of_agent(actor, started, site, link)
    return _of_flow(actor, started, link)


def _of_flow(actor: Actor, started: Started, link: str) -> Reply:
    execution = flows.execution(actor, started.execution.id)
    subject, usages = f'the flow "{execution.flow_name}"', [execution.usage]
    if execution.status not in ENDED:
        return Reply(notes=[_unfinished(subject, [execution], link)], status=execution.status, link=link, usages=usages)
    _require_answer(subject, execution, link)
    return Reply(answer=_answer_in(execution.output or {}), status=execution.status, link=link, usages=usages)


def _answer_in(output: dict[str, Any]) -> str:
    """Return a flow's `answer`, or else its output as JSON, without the messages that the caller sent."""
    if output.get("answer") is not None:
        return as_text(output["answer"])
    return as_text({key: value for key, value in output.items() if key not in ALWAYS_ACCEPTED})


def _of_agent(actor: Actor, started: Started, site: str, link: str) -> Reply:
    row = access.run(actor, started.execution.id)
    run, message = runs.run(actor, row), Message.objects.filter(run=row).first()
    if not run.withheld:
        run = runs.with_fields(run, restore(run.as_json(), started.question) | (message.unscrubbed if message else {}))
    # A run that has ended is not read through its execution, which may take a moment longer to end.
    has_ended = run.status != RunStatus.RUNNING
    found = Execution.objects.filter(pk__in=[*run.executions, *([] if has_ended else [run.id])])
    executions = flows.summaries(actor, list(found.defer(*flows.LARGE_COLUMNS).order_by("created_at")))
    unfinished = [each for each in executions if each.status not in ENDED]
    if has_ended and not unfinished:
        _forget_conversation(actor, started)
    elif message:
        link = site + reverse("conversation", args=[message.conversation_id])

    subject, notes, status = f'the agent "{run.agent}"', _sources(run), ExecutionStatus(run.status)
    if has_ended:
        _require_answer(subject, run, link)
    if unfinished or not has_ended:
        waits = f'the flow "{unfinished[0].flow_name}"' if has_ended else subject
        notes.append(restore(_unfinished(waits, unfinished, link), started.question))
        is_paused = any(each.status == ExecutionStatus.PAUSED for each in unfinished)
        status = ExecutionStatus.PAUSED if is_paused else ExecutionStatus.RUNNING
    usages = [run.usage, *(each.usage for each in executions if each.id != run.id)]
    return Reply(answer=run.answer or "", notes=notes, status=status, link=link, usages=usages)


def _forget_conversation(actor: Actor, started: Started) -> None:
    """Delete the conversation of a reply that the client now gets whole, unless its owner has written in it since."""
    if started.conversation and started.conversation.messages.count() == 2:
        conversations.delete(actor, started.conversation)


def _sources(run: RunResponse) -> list[str]:
    """Return a note that says what the answer's citations refer to, if it has sources."""
    lines = [f"- [{each.number}] {each.title}{f', page {each.page}' if each.page else ''}" for each in run.sources]
    return ["\n".join(["Sources:", *lines])] if lines and run.answer else []


def _require_answer(subject: str, ended: ExecutionSummary | RunResponse, link: str) -> None:
    details = {"execution_id": str(ended.id), "link": link, "error_code": ended.error_code}
    if ended.status == "cancelled":
        raise ExecutionFailed(f"{subject} was cancelled; see {link}", code="execution_cancelled", details=details)
    if ended.status == "failed":
        raise ExecutionFailed(f"{subject} failed: {ended.error}; see {link}", details=details)
    if ended.withheld:
        raise Forbidden(f"{subject} has finished, but it drew on data that you may not read", details=details)


def _unfinished(subject: str, executions: Sequence[ExecutionSummary], link: str) -> str:
    """Say what has not finished. Nothing here depends on who could end a wait."""
    prompts = [question.prompt for question in to_show(each for execution in executions for each in execution.waiting)]
    is_waiting = prompts or any(execution.status == ExecutionStatus.PAUSED for execution in executions)
    opening = f"{subject[0].upper()}{subject[1:]} is {'waiting' if is_waiting else 'still running'}."
    quotes = ["> " + prompt.strip().replace("\n", "\n> ") for prompt in prompts[:MAX_LISTED_QUESTIONS]]
    closing = f"A new message here starts afresh. Follow this one at {link}"
    return "\n\n".join([opening, *quotes, closing])
