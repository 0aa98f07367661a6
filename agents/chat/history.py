"""What a reply is told of the conversation before it, and what it thereby draws on."""

from django.conf import settings

from agents.chat.schemas import MessageResponse, StartedExecution
from agents.models.conversations import Conversation, Message
from agents.runs import writes
from agents.runs.prompts import clip
from agents.waiting import for_people
from approvals.models import Approval
from flows.graph.templates import as_text
from flows.services import provenance
from flows.status import ENDED, ExecutionStatus
from qadra.core import jsonvalues
from qadra.llm.completion import ChatMessage

MAX_MESSAGES = 40
MAX_NOTE_CHARACTERS = 2_000


def carry_provenance(conversation: Conversation, messages: list[MessageResponse]) -> None:
    """Add to a conversation's provenance what these replies have read, since its next reply may repeat any of it."""
    runs = [message.run.id for message in messages if message.run]
    started = [execution.id for message in messages for execution in message.executions]
    if subject_ids := [*runs, *started]:
        # A connection with no roles is left out, or to delete it would close every later request to all approvers.
        with_roles = {provenance.connection(row.pk) for row in conversation.tenant.connections.all() if row.roles}
        read = provenance.data_sources(subject_ids)
        provenance.record(
            [conversation.id], {each for each in read if each.kind == provenance.Kind.KNOWLEDGE or each in with_roles}
        )
        provenance.copy_untrusted(subject_ids, to=conversation.id)
    replies = (message for message in messages if message.role == Message.Role.ASSISTANT)
    if any(reply.content and not (reply.run or reply.executions) for reply in replies):
        provenance.record([conversation.id], [provenance.untrusted("a reply whose flow has been deleted")])


def turns(messages: list[MessageResponse]) -> list[ChatMessage]:
    """Return the latest exchanges that fit, except unanswered ones: some models insist that the roles alternate."""
    kept: list[ChatMessage] = []
    budget = settings.QADRA_AGENT_CONTEXT_CHARACTERS
    for message, reply in reversed(list(zip(messages[::2], messages[1::2], strict=True))):
        if answer := _text(reply):
            question, answer = clip(message.content, budget // 2), clip(answer, budget // 2)
            exchange = [ChatMessage("user", question), ChatMessage("assistant", answer)]
            if kept and sum(len(turn.content) for turn in (*exchange, *kept)) > budget:
                break
            kept[:0] = exchange
    return kept


def _text(reply: MessageResponse) -> str:
    """Return a reply's text for the model, with its SQL for follow-ups, and notes on what it has set going."""
    if reply.run is None:
        return reply.content
    query = [f"```sql\n{reply.run.sql}\n```"] if reply.run.sql and reply.content else []
    return "\n".join(filter(None, [*query, reply.content, *_action_notes(reply), *map(_flow_note, reply.executions)]))


def _flow_note(execution: StartedExecution) -> str:
    """Return how a flow stands. A model that is not told of an unfinished one starts it again."""
    if execution.status in ENDED:
        result = clip(jsonvalues.dumps(execution.output or execution.error), MAX_NOTE_CHARACTERS)
        return f'(The flow "{execution.flow_name}" is {execution.status}: {result})'
    if for_people(execution.waiting):
        how = "waits for its question to be answered where it is shown"
    else:
        how = "waits for a budget, and will go on by itself" if execution.waiting else "is still running"
    return f'(The flow "{execution.flow_name}" {how}. Start it again only for a new request.)'


def _action_notes(reply: MessageResponse) -> list[str]:
    """Return a note on each risky action of a reply that did not get as far as reporting it."""
    if not reply.run or reply.status == ExecutionStatus.COMPLETED:
        return []
    notes = [
        f"(The call of {write.action} with {clip(as_text(write.arguments), MAX_NOTE_CHARACTERS)} was made, "
        f"and its outcome is: {write.outcome}.)"
        for write in ([] if reply.run.withheld else writes.without_approval(reply.run.id))
    ]
    for approval in Approval.objects.filter(pk__in=[each.id for each in reply.run.approvals]).order_by("created_at"):
        action = f"{approval} with {clip(jsonvalues.dumps(approval.arguments), MAX_NOTE_CHARACTERS)}"
        state = f"was made, and its outcome is: {approval.outcome}" if approval.outcome else "has not been made"
        notes.append(f"(The call of {action} {state}.)")
    return notes
