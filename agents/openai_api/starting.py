"""Starting the execution that answers a request. It is private to the caller, as those of a chat are."""

from dataclasses import dataclass
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from django.db import IntegrityError
from django.utils.crypto import salted_hmac
from django.utils.text import Truncator

from agents import asking, catalog, direct_runs
from agents.builtin import flow_tool
from agents.builtin.context import RunRequest
from agents.models.conversations import Conversation, Message
from agents.openai_api import history, names
from agents.openai_api.schemas import CompletionRequest
from agents.runs.privacy import KeyedVault
from agents.tools.contract import ChatReply
from flows.engine import local
from flows.models import Execution, Flow
from flows.services import executions, provenance
from knowledge import collections
from knowledge.selection import Selection
from qadra.core import db, jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Invalid, first_few
from qadra.llm.completion import ChatMessage


@dataclass(frozen=True)
class Started:
    """The work of one request, which goes on whether or not anyone waits for it."""

    execution: Execution
    question: str
    conversation: Conversation | None = None
    """The conversation that this request made for an agent's reply."""

    def drive(self) -> None:
        """Drive the agent's run, if this request made one. If this is never called, a worker's sweep finds the run."""
        if self.conversation:
            local.drive(self.execution.id)


def start(actor: Actor, request: CompletionRequest, idempotency_key: str | None) -> Started:
    """Start the agent or the flow that a request names. A request that is refused starts and stores nothing."""
    target = names.find(actor, request.model).target
    question, earlier = history.split(request.messages)
    if isinstance(target, Flow):
        return _start_flow(actor, target, request, question, earlier, idempotency_key)
    return _start_agent(actor, target, request, question, earlier, idempotency_key)


def _start_flow(
    actor: Actor, flow: Flow, request: CompletionRequest, question: str, earlier: list[ChatMessage], key: str | None
) -> Started:
    for name in ("connection", "collection"):
        if getattr(request, name):
            raise Invalid(f'"{name}" is for an agent, not for a flow', details={name: "is for an agent"})
    if request.input is None and flow.is_active and not flow.has_errors:
        _check_that_a_message_is_enough(flow)
    values = (request.input or {}) | {"user_message": question, "history": [vars(turn) for turn in earlier]}
    with db.writing():
        # The prefix keeps a key from finding an execution that /api started, which would then become private.
        execution = executions.start(actor, flow, values, idempotency_key=key and f"/v1 {key}")
        _record_provenance(actor, execution, earlier)
    return Started(execution, question)


def _check_that_a_message_is_enough(flow: Flow) -> None:
    """Refuse a flow that needs other inputs, or that would act on their defaults in place of the message."""
    declared = flow_tool.inputs(flow)
    if required := [f'"{field.name}"' for field in declared if field.required]:
        problem = f"needs {first_few(required, 10)} besides the message"
    elif declared and not flow_tool.reads_message(flow):
        problem = "does not read the message, and would run on its defaults"
    else:
        return
    message = f'the flow "{flow}" {problem}; send its inputs as the object "input" in the request\'s body'
    raise Invalid(message, code="invalid_input", details={"input": "is required"})


def _start_agent(
    actor: Actor,
    agent: catalog.AgentDefinition,
    request: CompletionRequest,
    question: str,
    earlier: list[ChatMessage],
    key: str | None,
) -> Started:
    """Start a run as the reply in a new conversation.

    The flows that it starts then get the message and are private, and a reply that comes late has a page to appear on.
    """
    if request.input:
        raise Invalid('"input" is for a flow, not for an agent', details={"input": "is for a flow"})
    asking.check_connection(actor, agent, request.connection)
    reply = ChatReply(message_id=uuid4(), conversation_id=uuid4(), question=question, history=earlier)
    run = RunRequest(
        agent=agent.name,
        question=question,
        connection=request.connection,
        history=earlier,
        reply=reply,
        selection=collections.require_known(actor, Selection(collection=request.collection)),
    )
    run_id, digest = _identity(actor, run, key) if key else (uuid4(), None)
    try:
        with db.writing():
            execution = direct_runs.create(actor, run, KeyedVault(), id=run_id, idempotency_key=digest)
            _record_provenance(actor, execution, earlier)
            conversation = _store_conversation(actor, run, reply, run_id)
    except IntegrityError:
        if (first := db.fetch(Execution, run_id)) is None:
            raise
        if first.idempotency_key != digest:
            raise Conflict("this Idempotency-Key was used with another input", code="idempotency_conflict") from None
        return Started(first, question)
    return Started(execution, question, conversation)


def _identity(actor: Actor, run: RunRequest, key: str) -> tuple[UUID, str]:
    """Return the id of the one run that a key can start, and a digest that tells whether a request is that run's.

    The digest is keyed, so that a reader of the database cannot use it to test a guess at the question.
    """
    scope = [str(actor.tenant.pk), actor.name, run.agent, executions.digest(key)]
    turns = [vars(turn) for turn in run.history]
    asked = jsonvalues.dumps([scope, run.question, run.connection, turns, *(run.selection.collection or ())])
    digest = salted_hmac("qadra.openai_api", asked, algorithm="sha256").hexdigest()
    return uuid5(NAMESPACE_URL, jsonvalues.dumps(scope)), digest


def _store_conversation(actor: Actor, run: RunRequest, reply: ChatReply, run_id: UUID) -> Conversation:
    assert actor.user
    conversation = Conversation.objects.create(
        id=reply.conversation_id,
        tenant=actor.tenant,
        owner=actor.user,
        title=Truncator(" ".join(run.question[:200].split())).chars(80),
        agent="" if run.agent == catalog.ASSISTANT.name else run.agent,
        connection=run.connection or "",
    )
    conversation.messages.create(position=1, role=Message.Role.USER, content=run.question)
    conversation.messages.create(position=2, role=Message.Role.ASSISTANT, id=reply.message_id, run_id=run_id)
    return conversation


def _record_provenance(actor: Actor, execution: Execution, earlier: list[ChatMessage]) -> None:
    """Keep an execution private. Replies that the client sends back are untrusted: nothing says what they drew on."""
    assert actor.user
    sources = [provenance.owner(actor.user.pk)]
    if any(turn.role == "assistant" for turn in earlier):
        sources.append(provenance.untrusted("earlier replies that the client sent"))
    provenance.record([execution.id], sources)
