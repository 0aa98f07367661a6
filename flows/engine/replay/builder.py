"""Making the executions of a retry or a fork. Each begins with a copy of the finished part of another's journal.

A step that had not finished is left out, so the driver starts it as the same visit. Only a wait for a timer or for
children is kept, and each unfinished child then gets an replay of its own.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any
from uuid import UUID

from django.utils import timezone

from flows.engine import creation, events, family
from flows.engine.creation import Snapshot
from flows.engine.progress import Progress
from flows.engine.replay import history
from flows.engine.replay.history import LIMITS, GraphDefinition, History, IncompatibleFlow, TimedEvent
from flows.models import Entry, Execution
from flows.nodes.children import Map
from flows.status import ExecutionStatus


class FlowEdited(Exception):
    """A child's flow turned out to be edited, so the work must be done over, without sign-offs."""


@dataclass(kw_only=True)
class Replay:
    execution: Execution
    past: History = field(default_factory=list)
    children: list["Replay"] = field(default_factory=list)
    asks_again: str | None = None
    """The node whose sign-off it was made to start before."""

    def family(self) -> Iterator["Replay"]:
        yield self
        for child in self.children:
            yield from child.family()


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    latest: bool
    """Children that run a saved flow take it as it is now."""
    edited: bool
    """Something differs from what was signed, so no sign-off is inherited."""
    until: datetime | None = None
    """Of a fork: what children did after this is not taken over."""
    edited_keys: Collection[str] = ()
    failed: Collection[tuple[str, ...]] = ()
    """The nodes that failed, each with the way to it. A fix to one holds for a Map's other children too."""


def read_history(execution_id: UUID, *, until: datetime | None = None, **limits: Any) -> History:
    entries = Entry.objects.filter(execution=execution_id, **limits).order_by("seq")
    if until:
        entries = entries.filter(at__lte=until)
    return [TimedEvent(events.read(name, data), at) for name, data, at in entries.values_list("event", "data", "at")]


def failed_nodes(root: Execution) -> set[tuple[str, ...]]:
    failed = Execution.objects.filter(root_id=root.id, status=ExecutionStatus.FAILED).exclude(pk=root.id)
    found = failed.values_list("lineage", "current_node_id")
    return {(*(node_id for _, node_id in lineage), last) for lineage, last in found if last}


def _definition(snapshot: Snapshot) -> GraphDefinition:
    return GraphDefinition(snapshot.graph, snapshot.flow_data)


def first_sign_off(past: History) -> int | None:
    """The place of the first event that brings one in: its own, or the result of a child that had one."""
    own = next(iter(history.sign_offs(past)), None)
    for place, (event, _) in enumerate(past[:own]):
        if isinstance(event, events.ChildFinished) and event.child_id and _is_signed(event.child_id):
            return place
    return own


def any_sign_off(past: History, *, until: datetime | None) -> bool:
    """Whether there is one in these events, or in a child that was under way."""
    if first_sign_off(past) is not None:
        return True
    under_way = {event.child_id for event, _ in past if isinstance(event, events.ChildStarted)}
    under_way -= {event.child_id for event, _ in past if isinstance(event, events.ChildFinished)}
    return any(any_sign_off(read_history(child, until=until), until=until) for child in under_way)


def _is_signed(execution_id: UUID) -> bool:
    """A child that was deleted with its flow has no events, and cannot show that it was not."""
    past = read_history(execution_id, event__in=("flow_started", "node_waiting", "input_received", "child_finished"))
    return not past or first_sign_off(past) is not None


def build(origin: Execution, past: History, snapshot: Snapshot, options: ReplayOptions, /, **fields: Any) -> Replay:
    """The replay of `origin`, which runs `snapshot`. `past` is as much of its journal as may be taken over."""
    old, new = _definition(Snapshot.of_execution(origin)), _definition(snapshot)
    if (is_redrawn := old.meaning() != new.meaning()) and not options.edited:
        raise FlowEdited
    replay = Replay(execution=snapshot.row(origin.input, **fields))
    if options.edited and (place := first_sign_off(past)) is not None:
        replay.asks_again, past = past[place].event.node_id, past[:place]  # type: ignore[attr-defined]
    left_out, open_steps = set[int](), history.unfinished(past)
    for node_id, places in open_steps.items():
        attempt = _last_attempt(past, places)
        waiting = _UnfinishedStep(replay, node_id, old, new, options).keep([past[place] for place in attempt])
        left_out.update(places)
        for place, timed in zip(attempt, waiting, strict=False):
            if timed:
                past[place] = timed
                left_out.remove(place)
    replay.past = history.copied(past, without=left_out)
    if is_redrawn:
        way = [node_id for _, node_id in replay.execution.lineage]
        mended = {*open_steps, *(node_id for node_id in old.graph.nodes if (*way, node_id) in options.failed)}
        replay.past = history.refit(replay.past, old, new, mended=mended)
    asking_nodes = (child.execution.lineage[-1][1] for child in replay.children if child.asks_again)
    replay.asks_again = replay.asks_again or next(asking_nodes, None)
    return replay


def _last_attempt(past: History, places: list[int]) -> list[int]:
    starts = [count for count, place in enumerate(places) if isinstance(past[place].event, events.NodeStarted)]
    return places[starts[-1] :]


@dataclass
class _UnfinishedStep:
    """An unfinished step, and what can be kept of it."""

    replay: Replay
    node_id: str
    old: GraphDefinition
    new: GraphDefinition
    options: ReplayOptions

    def keep(self, attempt: History) -> list[TimedEvent | None]:
        """For each event of its last attempt, what stands in its place. With none, the step starts afresh."""
        if len(attempt) < 2 or not isinstance(wait := attempt[1].event, events.NodeWaiting) or wait.wait_id:
            return []
        later = [each.event for each in attempt[2:]]
        if not self._still_stands(later):
            return []
        started = TimedEvent(events.NodeStarted(node_id=self.node_id, visit=wait.visit, attempt=1), attempt[0].at)
        if wait.deadline:
            wait = replace(wait, deadline=timezone.now() + (wait.deadline - attempt[1].at))
        if wait.kind == "timer":
            return [started, TimedEvent(wait, attempt[1].at)]
        if named := self._latest:
            if not self.options.edited and self._is_redrawn(wait, named):
                raise FlowEdited
            wait = replace(wait, flow_id=named.flow_id, flow_version=named.version)
        if isinstance(node := self.new.graph.nodes[self.node_id], Map):  # the fix may be to go on past failures
            wait = replace(wait, tolerate_failure=node.on_item_error == "continue")
        return [started, TimedEvent(wait, attempt[1].at), *self._children(wait, attempt[2:])]

    def _still_stands(self, later: list[events.Event]) -> bool:
        """Whether the node would have begun the same wait, on the flow and the state as they are now."""
        node = self.new.graph.nodes.get(self.node_id)
        if node is None or not node.reads().isdisjoint(self.options.edited_keys):
            return False
        in_place = self.node_id in self.old.graph.inner and self.node_id in self.new.graph.inner
        without = (*LIMITS, "output_key", *(["flow"] if in_place else []))
        if self.old.config(self.node_id, without) == self.new.config(self.node_id, without):
            return True
        if any(isinstance(event, events.ChildFinished) and not event.error for event in later):
            raise history.incompatible(self.node_id, "what it runs or gives its children has been changed")
        return False

    def _children(self, wait: events.NodeWaiting, later: History) -> Iterator[TimedEvent | None]:
        settled = {
            event.index
            for event, following in pairwise([*(each.event for each in later), None])
            if isinstance(event, events.ChildFinished)
            and (not event.error or (wait.tolerate_failure and not isinstance(following, events.NodeFailed)))
        }
        for event, at in later:
            if not isinstance(event, events.ChildStarted | events.ChildFinished):
                yield None
            elif event.index in settled:
                yield TimedEvent(event, at)
            elif isinstance(event, events.ChildStarted):
                self.replay.children.append(child := self._child(wait, event))
                yield TimedEvent(replace(event, child_id=child.execution.id), at)
            else:
                yield None

    def _child(self, wait: events.NodeWaiting, started: events.ChildStarted) -> Replay:
        parent, options = self.replay.execution, replace(self.options, edited_keys=())
        if (origin := Execution.objects.filter(pk=started.child_id).first()) is None:
            raise history.incompatible(self.node_id, "the flow of its children has been deleted")
        past = read_history(origin.id, until=options.until)
        fields = creation.child_fields(parent, self.node_id, wait.visit, started.index)
        try:
            return build(origin, before_its_end(past), self._snapshot(origin), options, **fields)
        except IncompatibleFlow as error:
            message = f'in the flow of node "{self.node_id}", {error.message}'
            raise IncompatibleFlow(message, details=error.details) from None

    def _snapshot(self, child: Execution) -> Snapshot:
        if isinstance(inner := self.new.graph.nodes[self.node_id].inner_flow(), dict):
            return Snapshot(name=child.flow_name, flow_data=inner)
        return self._latest or Snapshot.of_execution(child)

    @cached_property
    def _latest(self) -> Snapshot | None:
        name = self.new.graph.nodes[self.node_id].inner_flow()
        is_wanted = self.options.latest and isinstance(name, str)
        return Snapshot.named(self.replay.execution.tenant_id, str(name)) if is_wanted else None

    def _is_redrawn(self, wait: events.NodeWaiting, latest: Snapshot) -> bool:
        pinned = Snapshot.pinned(wait.flow_id, wait.flow_version)
        return _definition(pinned).meaning() != _definition(latest).meaning()


def before_its_end(past: History) -> History:
    """A completed journal without the End that completed it, which then runs again: it may stop other branches."""
    if not (past and isinstance(past[-1].event, events.FlowCompleted)):
        return past
    last = past[-2].event
    return past[:-2] if isinstance(last, events.NodeCompleted) and last.output is not None else past[:-1]


def save(replay: Replay) -> None:
    """Save a root and its children, within a transaction, and have them run once it commits."""
    replays = list(replay.family())
    for each in replays:
        if each.past:
            progress = Progress()
            for event, _ in each.past:
                progress.apply(event)
            for name, value in {**progress.checkpoint(), "seq": len(each.past), "started_at": timezone.now()}.items():
                setattr(each.execution, name, value)
    creation.enqueue([each.execution for each in replays])
    rows = (
        Entry(execution=each.execution, seq=seq, event=event.name, data=event.data(), at=at)
        for each in replays
        for seq, (event, at) in enumerate(each.past, 1)
    )
    Entry.objects.bulk_create(rows, batch_size=500)
    family.add_descendants(replay.execution, len(replays) - 1)
