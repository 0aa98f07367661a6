"""Making the executions of a retry or a fork. Each begins with a copy of the finished part of another's journal.

A step that had not finished is left out, so the driver starts it as the same visit. Only its finished recorded calls
and a wait for a timer or for children are kept, and each unfinished child then gets a replay of its own.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any
from uuid import UUID, uuid5

from django.conf import settings
from django.utils import timezone

from flows.engine import creation, events, failed_items, family, seeds
from flows.engine.creation import Snapshot
from flows.engine.progress import Progress
from flows.engine.replay import history, rewind
from flows.engine.replay.history import LIMITS, GraphDefinition, History, IncompatibleFlow, TimedEvent
from flows.graph.templates import Scope
from flows.models import Entry, Execution, Head
from flows.nodes.children import Map
from flows.status import ExecutionStatus


class FlowEdited(Exception):
    """A child's flow turned out to be edited, so the replay must be built again, without sign-offs."""


@dataclass(kw_only=True)
class Replay:
    origin_id: UUID
    execution: Execution
    entries: History = field(default_factory=list)
    children: list["Replay"] = field(default_factory=list)
    asks_again: str | None = None
    """The node whose sign-off must be given again, if the replay was cut short to start before it."""
    earlier_seeds: events.EarlierSeeds = field(default_factory=dict)

    def family(self) -> Iterator["Replay"]:
        yield self
        for child in self.children:
            yield from child.family()


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    latest: bool
    """Whether children that run a saved flow use its current version."""
    edited: bool
    """Whether the flow or the state differs from what was signed off. If so, no sign-off is inherited."""
    until: datetime | None = None
    """For a fork, the time of its event. What children did after this time is not taken over."""
    edited_keys: Collection[str] = ()
    failed: Collection[tuple[str, ...]] = ()
    """The path of node ids to each node that failed in a child. A fix to one holds for a Map's other children too."""
    failed_items: bool = False
    """Whether the items that Maps went on past are unfinished again, here and in children."""


def read_history(execution_id: UUID, *, until: datetime | None = None, **limits: Any) -> History:
    entries = Entry.objects.filter(execution=execution_id, **limits).order_by("seq")
    if until:
        entries = entries.filter(at__lte=until)
    return [TimedEvent(events.read(name, data), at) for name, data, at in entries.values_list("event", "data", "at")]


def failed_nodes(root: Execution) -> set[tuple[str, ...]]:
    failed = Execution.objects.filter(root_id=root.id, status=ExecutionStatus.FAILED).exclude(pk=root.id)
    rows = failed.values_list("lineage", "current_node_id")
    return {(*(node_id for _, node_id in lineage), last) for lineage, last in rows if last}


def _definition(snapshot: Snapshot) -> GraphDefinition:
    return GraphDefinition(snapshot.graph, snapshot.flow_data)


def first_sign_off(entries: History) -> int | None:
    """Return the index of the first event that is a sign-off, or is the result of a child that had one."""
    first = next(iter(history.sign_offs(entries)), None)
    for index, (event, _) in enumerate(entries[:first]):
        if isinstance(event, events.ChildFinished) and event.child_id and _is_signed(event.child_id):
            return index
    return first


def any_sign_off(entries: History, *, until: datetime | None) -> bool:
    """Return whether there is a sign-off in these events, or in a child that was still running."""
    if first_sign_off(entries) is not None:
        return True
    running = {event.child_id for event, _ in entries if isinstance(event, events.ChildStarted)}
    running -= {event.child_id for event, _ in entries if isinstance(event, events.ChildFinished)}
    return any(any_sign_off(read_history(child, until=until), until=until) for child in running)


def _is_signed(execution_id: UUID) -> bool:
    """Return whether a child had a sign-off. One that was deleted with its flow has no events, so is assumed to."""
    entries = read_history(execution_id, event__in=("flow_started", "node_waiting", "input_received", "child_finished"))
    return not entries or first_sign_off(entries) is not None


def build(origin: Execution, entries: History, snapshot: Snapshot, options: ReplayOptions, /, **fields: Any) -> Replay:
    """Return the unsaved replay of `origin`, to run `snapshot`. It may take over the events in `entries`."""
    old, new = _definition(Snapshot.from_execution(origin)), _definition(snapshot)
    if (is_edited := old.meaning() != new.meaning()) and not options.edited:
        raise FlowEdited
    replay = Replay(origin_id=origin.id, execution=snapshot.build_row(origin.input, **fields))
    if replay.execution.seed == origin.seed:
        replay.earlier_seeds = Progress.from_checkpoint(origin).earlier_seeds
    if options.failed_items and origin.failed_items:
        rewound = rewind.to_failed_items(origin, entries)
        replay.execution.seed, replay.earlier_seeds = seeds.renewed(origin.seed, replay.earlier_seeds, rewound.visits)
        entries = rewound.entries
    else:
        entries = _without_ending(entries)
    if options.edited and (index := first_sign_off(entries)) is not None:
        if options.failed_items:
            _require_no_finished_item(entries[index:], old)
        replay.asks_again, entries = entries[index].event.node_id, entries[:index]  # type: ignore[attr-defined]
    omitted, open_steps = set[int](), history.unfinished(entries)
    with_calls: dict[str, list[int]] = {}
    for node_id, indexes in open_steps.items():
        step = _UnfinishedStep(replay, node_id, old, new, options)
        omitted.update(indexes)
        if calls := step.keep_calls([entries[index] for index in indexes]):
            with_calls[node_id] = indexes
            for place, kept in calls.items():
                entries[indexes[place]] = kept
                omitted.remove(indexes[place])
            continue
        attempt = _last_attempt(entries, indexes)
        waiting = step.keep([entries[index] for index in attempt])
        for index, timed in zip(attempt, waiting, strict=False):
            if timed:
                entries[index] = timed
                omitted.remove(index)
    replay.entries = history.copied(entries, without=omitted)
    if is_edited:
        path = [node_id for _, node_id in replay.execution.lineage]
        fixed = {*open_steps, *(node_id for node_id in old.graph.nodes if (*path, node_id) in options.failed)}
        while True:
            try:
                replay.entries = history.refit(replay.entries, old, new, fixed=fixed)
                break
            except IncompatibleFlow as error:  # if the flow no longer leads to an unfinished step, its calls are let go
                if error.details["node_id"] not in with_calls:
                    raise
                omitted.update(with_calls.pop(error.details["node_id"]))
                replay.entries = history.copied(entries, without=omitted)
    asking_nodes = (child.execution.lineage[-1][1] for child in replay.children if child.asks_again)
    replay.asks_again = replay.asks_again or next(asking_nodes, None)
    return replay


def _require_no_finished_item(dropped: History, old: GraphDefinition) -> None:
    """Refuse a retry of failed items that could ask for its sign-offs again only by repeating finished items."""
    finished = (event for event, _ in dropped if isinstance(event, events.ChildFinished) and not event.error)
    if node_id := next((each.node_id for each in finished if isinstance(old.graph.nodes.get(each.node_id), Map)), None):
        message = (
            f'the finished items of node "{node_id}" would run again, since an edited flow inherits no sign-off; '
            "retry on the flow as it ran, or start anew with only the failed items"
        )
        raise IncompatibleFlow(message, details={"node_id": node_id})


def _last_attempt(entries: History, indexes: list[int]) -> list[int]:
    """Return the indexes of a step's last attempt, up to any second wait: the node goes on from its first again."""
    starts = [nth for nth, index in enumerate(indexes) if isinstance(entries[index].event, events.NodeStarted)]
    attempt = indexes[starts[-1] :]
    waits = [nth for nth, index in enumerate(attempt) if isinstance(entries[index].event, events.NodeWaiting)]
    return attempt[: waits[1]] if waits[1:] else attempt


@dataclass
class _UnfinishedStep:
    """An unfinished step, and what can be kept of it."""

    replay: Replay
    node_id: str
    old: GraphDefinition
    new: GraphDefinition
    options: ReplayOptions

    def keep(self, attempt: History) -> list[TimedEvent | None]:
        """Return a replacement, or None, for each event of the last attempt. With none, the step starts afresh."""
        if len(attempt) < 2 or not isinstance(wait := attempt[1].event, events.NodeWaiting) or wait.wait_id:
            return []
        later = [entry.event for entry in attempt[2:]]
        if not self._is_still_valid(later):
            return []
        started = TimedEvent(events.NodeStarted(node_id=self.node_id, visit=wait.visit, attempt=1), attempt[0].at)
        if wait.deadline:
            wait = replace(wait, deadline=timezone.now() + (wait.deadline - attempt[1].at))
        if wait.kind == "timer":
            return [started, TimedEvent(wait, attempt[1].at)]
        if latest := self._latest:
            if not self.options.edited and self._is_edited(wait, latest):
                raise FlowEdited
            wait = replace(wait, flow_id=latest.flow_id, flow_version=latest.version)
        if isinstance(node := self.new.graph.nodes[self.node_id], Map):  # the fix may be to go on past failures
            wait = replace(wait, tolerate_failure=node.on_item_error == "continue")
            wait = replace(wait, count_paused=node.count_paused, keeps_errors=node.errors_key is not None)
            if self.options.failed_items and not node.concurrency.names:  # or to spare a service
                wait = replace(wait, concurrency=node.concurrency.render(Scope({}, settings.QADRA_RAILS)))
        return [started, TimedEvent(wait, attempt[1].at), *self._children(wait, attempt[2:])]

    def keep_calls(self, step: History) -> dict[int, TimedEvent]:
        """Return the events to keep of a step's recorded calls, by their place among the step's events."""
        kept: dict[int, TimedEvent] = {}
        for call in history.kept_calls([event for event, _ in step], edited=self.options.edited):
            for place in call.places:
                event, at = step[place]
                if isinstance(event, events.CallStarted) and self.options.edited:
                    event = replace(event, before_edit=True)
                elif isinstance(event, events.CallEnded):
                    event = replace(event, elapsed=0)
                elif isinstance(event, events.ChildStarted) and call.wait and not call.ended:
                    self.replay.children.append(child := self._child(call.wait, event))
                    event = replace(event, child_id=child.execution.id)
                kept[place] = TimedEvent(event, at)
        return {0: step[0], **kept} if kept else {}

    def _is_still_valid(self, later: list[events.Event]) -> bool:
        """Return whether the node would have begun the same wait, on the flow and the state as they are now."""
        node = self.new.graph.nodes.get(self.node_id)
        if node is None or not node.reads().isdisjoint(self.options.edited_keys):
            return False
        in_place = self.node_id in self.old.graph.inner and self.node_id in self.new.graph.inner
        without = (*LIMITS, "output_key", "errors_key", *(["flow"] if in_place else []))
        if self.old.config(self.node_id, without) == self.new.config(self.node_id, without):
            return True
        if any(isinstance(event, events.ChildFinished) and not event.error for event in later):
            raise history.incompatible(self.node_id, "what it runs or gives its children has been changed")
        return False

    def _children(self, wait: events.NodeWaiting, later: History) -> Iterator[TimedEvent | None]:
        settled = {
            event.index
            for event, following in pairwise([*(entry.event for entry in later), None])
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
            raise history.incompatible(self.node_id, "its children have been deleted")
        entries = read_history(origin.id, until=options.until)
        fields = seeds.child_fields(parent, self.replay.earlier_seeds, self.node_id, wait.visit, started.index)
        if options.failed_items or self._keeps_seed(origin):
            fields["seed"] = origin.seed
        elif wait.key:
            fields["seed"] = uuid5(parent.seed, str(origin.seed))
        try:
            return build(origin, entries, self._snapshot(origin), options, **fields)
        except IncompatibleFlow as error:
            message = f'in the flow of node "{self.node_id}", {error.message}'
            raise IncompatibleFlow(message, details=error.details) from None

    def _keeps_seed(self, child: Execution) -> bool:
        return Execution.objects.filter(children=child, seed=self.replay.execution.seed).exists()

    def _snapshot(self, child: Execution) -> Snapshot:
        if isinstance(inner := self.new.graph.nodes[self.node_id].inner_flow(), dict):
            return Snapshot.of_node(child.flow_name, self.new.flow_data, self.node_id, inner)
        return self._latest or Snapshot.from_execution(child)

    @cached_property
    def _latest(self) -> Snapshot | None:
        name = self.new.graph.nodes[self.node_id].inner_flow()
        is_wanted = self.options.latest and isinstance(name, str)
        return Snapshot.named(self.replay.execution.tenant_id, str(name)) if is_wanted else None

    def _is_edited(self, wait: events.NodeWaiting, latest: Snapshot) -> bool:
        pinned = Snapshot.pinned(wait.flow_id, wait.flow_version)
        return _definition(pinned).meaning() != _definition(latest).meaning()


def _without_ending(entries: History) -> History:
    """Drop the End that completed a journal, so that it runs again: it may stop other branches."""
    if not (entries and isinstance(entries[-1].event, events.FlowCompleted)):
        return entries
    last = entries[-2].event
    return entries[:-2] if isinstance(last, events.NodeCompleted) and last.output is not None else entries[:-1]


def save(replay: Replay) -> None:
    """Save a replay and its children, within a transaction, and have them run once it commits.

    Children are queued until their parent starts them, since a Map may have more of them than its `concurrency`.
    """
    replays = list(replay.family())
    counts: dict[UUID, int] = {}
    for each in reversed(replays):
        runs = failed_items.child_runs(event for event, _ in each.entries)
        counts |= failed_items.counts_below(runs)
        counts[each.execution.id] = each.execution.failed_items = sum(run.failures(counts) for run in runs)
        if each.entries:
            progress = Progress()
            for event, _ in each.entries:
                progress.apply(event)
            columns = {**progress.checkpoint(), "seq": len(each.entries), "started_at": timezone.now()}
            for name, value in columns.items():
                setattr(each.execution, name, value)
    creation.enqueue([replay.execution])
    if children := [each.execution for each in replays[1:]]:
        for child in children:
            child.status = ExecutionStatus.PENDING.value
        creation.enqueue(children, root_flow_id=replay.execution.flow_id, tell_workers=False)
        Head.objects.filter(execution__root_id=replay.execution.id).exclude(pk=replay.execution.id).update(due=None)
    rows = (
        Entry(execution=each.execution, seq=seq, event=event.name, data=event.data(), at=at)
        for each in replays
        for seq, (event, at) in enumerate(each.entries, 1)
    )
    Entry.objects.bulk_create(rows, batch_size=500)
    family.add_descendants(replay.execution, len(replays) - 1)
