"""Retries and forks: new executions that go on from a point in another, which stays as it is."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.db import IntegrityError
from django.utils import timezone

from flows import signals
from flows.engine import journal
from flows.engine.creation import Snapshot
from flows.engine.events import CallEvent, FlowCompleted, FlowDerived
from flows.engine.replay import builder, rewind
from flows.engine.replay.builder import Replay, ReplayOptions
from flows.engine.replay.history import History, TimedEvent
from flows.engine.state_size import within_limit
from flows.graph.flow_file import FlowFile
from flows.graph.keys import RESERVED
from flows.models import LIVE_RETRY, Entry, Execution
from flows.services import access, authority, drafts, executions, provenance, requesters
from flows.status import ExecutionStatus
from qadra.core import correlation, db
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, Forbidden, Invalid, NotFound, did_you_mean


def retry(actor: Actor, origin: Execution, *, latest: bool = False, file: FlowFile | None = None) -> Execution:
    """Retry a failed execution from its failed node: on the flow as it ran, as it is saved now, or as a file has it."""
    _require_replayable(actor, origin, "retry")
    if origin.status != ExecutionStatus.FAILED:
        message = f"only a failed execution can be retried, and this one is {origin.status}; you can fork it"
        if origin.status == ExecutionStatus.COMPLETED and origin.failed_items:
            message += ", or retry its failed items"
        raise Conflict(message, code="not_failed")
    entries = builder.read_history(origin.id)
    derived = FlowDerived(kind="retry", origin_id=origin.id, by=actor.name, seq=len(entries))
    return _save_replay(actor, origin, derived, entries, _snapshot(actor, origin, latest, file), latest)


def retry_failed_items(
    actor: Actor, origin: Execution, *, latest: bool = False, file: FlowFile | None = None
) -> Execution:
    """Retry the items that an execution's Maps went on past, each from its failed node, and then what follows them."""
    _require_failed_items(actor, origin)
    entries, count = builder.read_history(origin.id), origin.failed_items
    derived = FlowDerived(kind="retry", origin_id=origin.id, by=actor.name, seq=len(entries), failed_items=count)
    return _save_replay(actor, origin, derived, entries, _snapshot(actor, origin, latest, file), latest)


def runs_again(actor: Actor, origin: Execution) -> list[str]:
    """Return the nodes that a retry of failed items would run a second time, or raise why it would be refused."""
    _require_failed_items(actor, origin)
    _require_no_other_retry(origin, of_items=True)
    return rewind.to_failed_items(origin, builder.read_history(origin.id)).runs_again


def fork(
    actor: Actor,
    origin: Execution,
    seq: int,
    *,
    state: Mapping[str, Any] | None = None,
    unset: Collection[str] = (),
    latest: bool = False,
    file: FlowFile | None = None,
) -> Execution:
    """Fork an execution from just after event `seq`, with the keys in `state` set and those in `unset` removed."""
    actor.require(OPERATOR, to="fork an execution")
    _require_replayable(actor, origin, "fork")
    snapshot = _snapshot(actor, origin, latest, file)
    authority.require_authority(actor, snapshot.graph)
    then, reached = journal.fold(origin, through=seq)
    if not 0 < seq <= reached:
        raise Invalid(f'"seq" must be that of an event, and the execution has {reached} so far')
    if RESERVED in (state := within_limit(dict(state or {}), settings.QADRA_RAILS, "the state")):
        raise Invalid(f'the name "{RESERVED}" is reserved')
    within_limit(then.state | state, settings.QADRA_RAILS, "the state")
    writes = {key: value for key, value in state.items() if not (key in then.state and _equal(value, then.state[key]))}
    removed = [key for key in dict.fromkeys(unset) if key in then.state and key not in state]
    entries = builder.read_history(origin.id, seq__lte=seq + 1)
    if len(entries) > seq and not isinstance(entries[-1].event, FlowCompleted):
        entries.pop()
    derived = FlowDerived(kind="fork", origin_id=origin.id, by=actor.name, seq=seq, writes=writes, unset=removed)
    return _save_replay(actor, origin, derived, entries, snapshot, latest)


def last_start(origin: Execution, node_id: str) -> int:
    """Return the `seq` of the event that began a node's last step."""
    starts = Entry.objects.filter(execution=origin, event="node_started").order_by("seq")
    latest = {data["node_id"]: seq for seq, data in starts.values_list("seq", "data")}
    if node_id not in latest:
        raise Invalid(f'no node "{node_id}" has run in this execution{did_you_mean(node_id, latest)}')
    return latest[node_id]


def _save_replay(
    actor: Actor, origin: Execution, derived: FlowDerived, entries: History, snapshot: Snapshot, latest: bool
) -> Execution:
    keys = {*derived.writes, *derived.unset}
    failed = builder.failed_nodes(origin)
    until = entries[-1].at if derived.kind == "fork" else None
    options = ReplayOptions(latest=latest, failed=failed, edited=bool(keys), edited_keys=keys, until=until)
    options = replace(options, failed_items=bool(derived.failed_items))
    try:
        replay = _build(actor, origin, derived, entries, snapshot, options)
    except builder.FlowEdited:
        replay = _build(actor, origin, derived, entries, snapshot, replace(options, edited=True))
    _mark_derived(replay, derived)
    _require_visible(actor, origin)  # again, since a running origin may have read more meanwhile
    has_calls = any(isinstance(event, CallEvent) for each in replay.family() for event, _ in each.entries)
    if has_calls and actor.is_user(replay.execution.started_by_id) and access.withheld(actor, [origin], calls=True):
        raise Forbidden("you may not see what this execution's agents have read, so you may not make it your own")
    try:
        with db.writing():
            if derived.kind == "retry":
                _require_no_other_retry(origin, of_items=options.failed_items, lock=True)
            builder.save(replay)
            if not Execution.objects.filter(pk=origin.pk).update(is_origin=True):
                raise NotFound("there is no such execution")
            read = provenance.by_subject(each.origin_id for each in replay.family())
            for each in replay.family():
                provenance.record([each.execution.id], read[each.origin_id])
            requesters.record_replay(actor, origin, replay.execution)
            copies = {each.origin_id: each.execution.id for each in replay.family()}
            signals.execution_replayed.send(Execution, origin=origin, execution=replay.execution, copies=copies)
    except IntegrityError:
        if earlier := Execution.objects.filter(LIVE_RETRY, seed=replay.execution.seed).first():
            raise _already_retried(earlier.id, earlier.status) from None
        raise NotFound("there is no such execution") from None
    return replay.execution


def _mark_derived(replay: Replay, derived: FlowDerived) -> None:
    """End the copied events with `flow_derived`. A child gets one only if that must say which keys its steps keep."""
    for each in replay.family():
        if each is replay:
            event = replace(derived, asks_again=replay.asks_again)
        else:
            event = FlowDerived(kind=derived.kind, origin_id=each.origin_id, by=derived.by, seq=len(each.entries))
        if each.entries and (each is replay or each.earlier_seeds):
            each.entries.append(TimedEvent(replace(event, earlier_seeds=each.earlier_seeds), timezone.now()))


def _require_no_other_retry(origin: Execution, *, of_items: bool, lock: bool = False) -> None:
    """Refuse to retry work that another retry is doing or has done, unless `origin` itself comes from that one.

    A retry of failed items has a seed of its own, so the constraint on seeds alone would let it run beside a plain one.
    Everyone who retries the same work locks its first execution, so the second of two sees the first.
    A retry that failed may have finished items first, so failed items go on from that retry, and never from before it.
    """
    rows = Execution.objects.values_list("pk", "origin", "origin_kind")
    line, earlier, kind = [origin.pk], origin.origin_id, origin.origin_kind
    while kind == "retry" and earlier and (row := rows.filter(pk=earlier).first()):
        line.append(row[0])
        _, earlier, kind = row
    if lock:
        Execution.objects.filter(pk=line[-1]).update(is_origin=True)
    generation, failed = line[-1:], None
    retries = Execution.objects.filter(origin_kind="retry").order_by("created_at")
    while found := list(retries.filter(origin__in=generation).values_list("pk", "status", "seed", "origin")):
        for retry_id, status, seed, origin_id in found:
            if retry_id not in line and status not in (ExecutionStatus.FAILED, ExecutionStatus.CANCELLED):
                raise _already_retried(retry_id, status)
            if status == ExecutionStatus.FAILED and origin_id in (origin.pk, failed) and seed != origin.seed:
                failed = retry_id
        generation = [retry_id for retry_id, *_ in found]
    if of_items and failed:
        raise _already_retried(failed, ExecutionStatus.FAILED)


def _already_retried(retry_id: UUID, status: str) -> Conflict:
    message = f"it has been retried already, as {retry_id}, which is {status}"
    if status == ExecutionStatus.FAILED:
        message += "; retry that one, which keeps the items that it finished"
    return Conflict(message, code="already_retried", details={"execution_id": str(retry_id)})


def _build(
    actor: Actor, origin: Execution, derived: FlowDerived, entries: History, snapshot: Snapshot, options: ReplayOptions
) -> Replay:
    """Build a replay, and decide whose it is.

    What goes on unchanged from a failure or a sign-off is the same work, so it keeps its starter and its idempotency
    keys. Anything else is the work of whoever asks for it, and has only their roles.
    """
    replay_id, is_retry = uuid4(), derived.kind == "retry"
    is_same_work = not options.edited and (is_retry or builder.any_sign_off(entries, until=options.until))
    if is_same_work:
        starter = {name: getattr(origin, name) for name in ("started_by_id", "roles", "triggered_by")}
    else:
        starter = executions.starter_fields(actor)
    return builder.build(
        origin,
        list(entries),
        snapshot,
        options,
        id=replay_id,
        seed=origin.seed if is_retry or is_same_work else replay_id,
        tenant=actor.tenant,
        origin=origin,
        origin_kind=derived.kind,
        origin_seq=derived.seq,
        **starter,
        **vars(correlation.current()),
    )


def _require_replayable(actor: Actor, origin: Execution, verb: str) -> None:
    _require_visible(actor, origin)
    if origin.is_agent_run:
        raise Conflict(f"you cannot {verb} an agent's run, since its question is not kept; ask again", code="agent_run")
    if origin.is_trial:
        raise Conflict(f"you cannot {verb} a trial; try the node again", code="trial")
    if origin.parent_id:  # what led to it, a sign-off perhaps, is in its ancestors
        message = f"this is a child execution; {verb} its root, {origin.root_id}"
        raise Conflict(message, code="child_execution", details={"root_id": str(origin.root_id)})
    if origin.is_draft:
        actor.require(OPERATOR, to="run a draft")
    if origin.flow:
        access.require_run(actor, origin.flow)
        Snapshot.from_flow(origin.flow)  # it must be active
    else:
        actor.require(OPERATOR, to="run a flow from a file")


def _require_failed_items(actor: Actor, origin: Execution) -> None:
    _require_replayable(actor, origin, "retry")
    if not origin.failed_items:
        raise Conflict("this execution has no failed items", code="no_failed_items")
    if origin.status not in (ExecutionStatus.COMPLETED, ExecutionStatus.FAILED):
        message = f"failed items can be retried once the execution has completed or failed, and it is {origin.status}"
        raise Conflict(message, code="not_finished")


def _require_visible(actor: Actor, origin: Execution) -> None:
    if access.withheld(actor, [origin]):
        raise Forbidden("you may not see this execution's state, so you may not go on from it")


def _snapshot(actor: Actor, origin: Execution, latest: bool, file: FlowFile | None) -> Snapshot:
    if file:
        return executions.file_snapshot(actor, file, edit_of=origin.flow_id or origin.unpublished_of)
    if not (latest and origin.flow):
        return Snapshot.from_execution(origin)
    # What a draft's steps have computed is never handed on to an execution that counts as published.
    return drafts.snapshot(actor, origin.flow) if origin.is_draft else Snapshot.from_flow(origin.flow)


def _equal(one: Any, other: Any) -> bool:
    """Compare JSON values. `True` is not 1, but 1.0 is, and key order is ignored, since JavaScript changes both."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_equal(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_equal, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and one == other
