"""Starting, answering and cancelling executions."""

import hashlib
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, connection
from django.utils import timezone

from flows.engine import creation, events, family, unpublished
from flows.engine.creation import Snapshot
from flows.engine.state_size import within_limit
from flows.graph.fields import Field, check_input
from flows.graph.flow_file import FlowFile
from flows.models import Execution, Flow, Question
from flows.services import access, attachments, drafts, versions
from qadra.core import correlation, db, jsonvalues
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, Invalid, NotFound
from qadra.core.storage import StoredFile


def start(
    actor: Actor,
    flow: Flow,
    input: Any,
    *,
    idempotency_key: str | None = None,
    from_disk: bool = False,
    trigger: tuple[UUID, str] | None = None,
    draft: bool = False,
) -> Execution:
    """Start a flow. If the actor has used this idempotency key on it before, return the execution started then.

    `trigger` is the id and the name of the trigger that starts it. With `draft`, an operator runs the flow's draft.

    Here and below, `from_disk` is for the command line alone: a file field then takes a local path.
    """
    access.require_run(actor, flow)
    scope = [str(flow.id), actor.name, idempotency_key, *(["draft"] if draft else [])]
    key = digest(jsonvalues.dumps(scope)) if idempotency_key else None
    if draft:
        actor.require(OPERATOR, to="run a draft")
    if not flow.is_active and (earlier := _find_by_key(key)):
        return earlier
    snapshot = drafts.snapshot(actor, flow) if draft else Snapshot.from_flow(flow)
    execution, files = _prepare(actor, snapshot, input, from_disk=from_disk)
    execution.idempotency_key = key
    if trigger:
        execution.trigger_id, execution.trigger_name = trigger
    try:
        _enqueue(execution, files)
    except IntegrityError:
        earlier = _find_by_key(key)
        if earlier is None:
            raise NotFound(f'the flow "{flow}" has just been deleted') from None
        if earlier.flow_version == snapshot.version and earlier.input != execution.input:
            raise Conflict("this Idempotency-Key was used with another input", code="idempotency_conflict") from None
        return earlier
    return execution


def start_file(actor: Actor, file: FlowFile, input: Any, *, from_disk: bool = False) -> Execution:
    """Run a flow without saving it."""
    execution, files = _prepare(actor, file_snapshot(actor, file), input, from_disk=from_disk)
    _enqueue(execution, files)
    return execution


def file_snapshot(actor: Actor, file: FlowFile, *, edit_of: UUID | None = None) -> Snapshot:
    """Return a file, to run it. It is an unpublished graph of the flow `edit_of`, or of the one that has its name."""
    actor.require(OPERATOR, to="run a flow from a file")
    namesake = access.flows(actor).filter(name=file.name.strip()).first()
    is_edit = namesake and not versions.is_same(file.flow_data, namesake.flow_data)
    if namesake and is_edit and not (edit_of and unpublished.holds_writes(edit_of)):
        edit_of = namesake.id
    return Snapshot.from_file(file, unpublished_of=edit_of)


def answer(
    actor: Actor,
    execution: Execution,
    input: Any,
    *,
    wait_id: UUID | None = None,
    node_id: str | None = None,
    from_disk: bool = False,
) -> None:
    """Answer a question of this execution or of a descendant. If several wait, `wait_id` or `node_id` must name one."""
    question = _find_question(execution, wait_id, node_id)
    if question.kind == "budget":
        raise Conflict(f'node "{question.node_id}" takes no answer. {question.prompt}', code="not_waiting")
    if question.kind != "input":
        raise Conflict(f'node "{question.node_id}" waits for an {question.kind}, not for an answer', code="not_waiting")
    access.require_answer(actor, question)
    checked, files = checked_answer(actor, question, input, from_disk=from_disk)
    if files:  # before the answer, which lets the step that reads them run
        with db.writing():
            attachments.attach(files, question.root_id)
    settle(question, checked, by=actor.name)


def checked_answer(
    actor: Actor, question: Question, input: Any, *, from_disk: bool = False
) -> tuple[dict[str, Any], list[StoredFile]]:
    """Return an answer as it would be stored, and the files that it names."""
    fields = [Field.model_validate(field) for field in question.fields]
    input, files = attachments.resolve(actor, fields, input, from_disk=from_disk)
    return within_limit(check_input(fields, input), settings.QADRA_RAILS, "the answer"), files


def settle(question: Question, reply: dict[str, Any], *, by: str | None) -> None:
    """Give a question its one reply, which the caller has authorised and checked."""
    if question.expires_at and question.expires_at <= timezone.now():
        raise Conflict("this question has expired", code="not_waiting")
    event = events.InputReceived(node_id=question.node_id, wait_id=question.id, input=reply, by=by)
    if not family.settle(question.execution, event):
        raise Conflict("this question has been answered, or no longer waits", code="not_waiting")


def cancel(actor: Actor, execution: Execution) -> None:
    access.require_cancel(actor, execution)
    if not family.cancel(execution, by=actor.name):
        execution.refresh_from_db(fields=["status"])
        raise Conflict(f"the execution has ended already: it is {execution.status}", code="already_ended")


def digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def starter_fields(actor: Actor) -> dict[str, Any]:
    """Return the columns of an execution that record who started it, and with which roles."""
    roles = None if actor.is_system else sorted(actor.roles)
    return {"started_by": actor.user, "roles": roles, "triggered_by": actor.recorded_name}


def _prepare(actor: Actor, snapshot: Snapshot, input: Any, *, from_disk: bool) -> tuple[Execution, list[StoredFile]]:
    input, files = attachments.resolve(actor, snapshot.graph.inputs, input, from_disk=from_disk)
    return snapshot.execution(input, tenant=actor.tenant, **starter_fields(actor), **vars(correlation.current())), files


def _enqueue(execution: Execution, files: list[StoredFile]) -> None:
    # Within a caller's transaction it needs a savepoint, since a repeated key is an error that `start` handles.
    with db.writing() if files or connection.in_atomic_block else db.one_write():
        creation.enqueue([execution])
        if files:
            attachments.attach(files, execution.id)


def _find_by_key(key: str | None) -> Execution | None:
    return Execution.objects.filter(idempotency_key=key).first() if key else None


def _find_question(execution: Execution, wait_id: UUID | None, node_id: str | None) -> Question:
    waiting = Question.objects.filter(root_id=execution.root_id, closed_at=None)
    found = [
        question
        for question in (waiting.filter(pk=wait_id) if wait_id else waiting)
        if (waiting_node := question.node_in(execution.id)) and node_id in (None, waiting_node, question.node_id)
    ]
    found = [question for question in found if question.kind != "budget"] or found[:1]
    if len(found) > 1:
        listed = [{"wait_id": str(question.id), "node_id": question.node_id} for question in found[:100]]
        raise Invalid(f"{len(found)} questions wait; name one by its wait_id", code="ambiguous", details=listed)
    if not found:
        named = "that question does not wait" if wait_id or node_id else "nothing waits for an answer"
        raise Conflict(f"{named}; it may have been answered already", code="not_waiting")
    return found[0]
