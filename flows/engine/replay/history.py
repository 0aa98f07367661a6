"""Which events of a journal a retry or a fork takes over, and whether they fit an edited graph. It does no I/O."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from flows.engine import events, planner
from flows.engine.call_history import CallHistory, RecordedCall
from flows.engine.events import Event
from flows.engine.progress import Progress
from flows.graph.spec import NodeSpec
from flows.graph.structure import Graph
from qadra.core import jsonvalues
from qadra.core.errors import Conflict

LIMITS = (
    "retry",
    "timeout_seconds",
    "expires_seconds",
    "remind_seconds",
    "max_iterations",
    "concurrency",
    "count_paused",
    "on_item_error",
)
"""Config keys that say when a node gives up. Changing one does not invalidate the node's finished steps."""

_NODE_EVENTS = (
    *(events.NodeStarted, events.StepEnded, events.NodeWaiting),
    *(events.WaitSettled, events.ChildStarted, events.ChildFinished, events.CallEvent),
)
_WITH_USAGE = (events.StepEnded, events.ChildFinished, events.CallEnded)


class TimedEvent(NamedTuple):
    event: Event
    at: datetime


History = list[TimedEvent]


class IncompatibleFlow(Conflict):
    code = "does_not_fit"


@dataclass(frozen=True)
class GraphDefinition:
    """A graph with the JSON that it was read from."""

    graph: Graph[NodeSpec]
    flow_data: Any

    def meaning(self) -> Any:
        """Return a value that is equal for two graphs which differ only in layout, labels and order."""
        nodes = {node_id: self.config(node_id) for node_id in self.graph.nodes}
        return nodes, {(edge.source, edge.handle, edge.target) for edge in self.graph.edges}

    def config(self, node_id: str, without: Collection[str] = ()) -> dict[str, Any]:
        node, data = self.graph.nodes[node_id], self._data[node_id]
        known = {field.alias or key for key, field in type(node).model_fields.items()} - {"label", *without}
        config: dict[str, Any] = {key: jsonvalues.dumps(data[key]) for key in known if data.get(key) is not None}
        if "flow" in config and (inner := self.graph.inner.get(node_id)):
            config["flow"] = GraphDefinition(inner, node.inner_flow()).meaning()
        return {**config, "type": type(node).__name__}

    @cached_property
    def _data(self) -> dict[str, dict[str, Any]]:
        return {raw["id"]: raw.get("data") or {} for raw in self.flow_data["nodes"]}


def sign_offs(entries: History) -> list[int]:
    """Return the indexes of the sign-offs: decisions of approvals, and answers that only some people could give."""
    asked = (entry.event for entry in entries if isinstance(entry.event, events.NodeWaiting))
    sign_off_ids = {
        wait.wait_id for wait in asked if wait.role or wait.assignees or wait.not_by or wait.kind != "input"
    }
    answers = ((index, event) for index, (event, _) in enumerate(entries) if isinstance(event, events.InputReceived))
    return [index for index, answer in answers if answer.wait_id in sign_off_ids]


def unfinished(entries: History) -> dict[str, list[int]]:
    """Map each unfinished step's node to the indexes of its events. A step that failed its execution is unfinished."""
    open_steps: dict[str, list[int]] = {}
    for index, (event, _) in enumerate(entries):
        if isinstance(event, events.NodeCompleted) or (isinstance(event, events.NodeFailed) and event.handle):
            del open_steps[event.node_id]
        elif isinstance(event, _NODE_EVENTS):
            open_steps.setdefault(event.node_id, []).append(index)
    return open_steps


def kept_calls(step: Sequence[Event], *, edited: bool) -> list[RecordedCall]:
    """Return the recorded calls of an unfinished step that a replay takes over. Their `places` are in `step`."""
    # After a wait of the whole step, which is begun anew, its calls may rest on another reply.
    folded = list(takewhile(lambda event: not isinstance(event, events.NodeWaiting) or event.key, step))
    last_start = max((place for place, event in enumerate(folded) if isinstance(event, events.CallStarted)), default=0)

    def is_kept(call: RecordedCall) -> bool:
        if call.may_have_happened and not call.started.depends_on:
            return True
        if call.ended is None:  # a question is asked anew, but a timer or a child goes on
            return call.wait is not None and call.wait.wait_id is None and not edited
        return isinstance(call.ended, events.CallCompleted) or call.places[-1] < last_start  # it was handled

    calls = list(filter(is_kept, CallHistory.of(folded).calls.values()))
    # An approval belongs to the execution that asked for it, so one that has not been acted on is asked for again.
    acted_on = {key for call in calls for key in call.started.depends_on}
    return [call for call in calls if not (call.wait and call.wait.kind == "approval") or call.started.key in acted_on]


def copied(entries: History, *, without: Collection[int]) -> History:
    """Return the events that a replay copies. Their usage is dropped: it stays with the execution that paid for it."""
    return [
        TimedEvent(_copy(event), at)
        for index, (event, at) in enumerate(entries)
        if index not in without and isinstance(event, (*_NODE_EVENTS, events.FlowStarted, events.FlowDerived))
    ]


def _copy(event: Event) -> Event:
    if isinstance(event, events.FlowDerived):
        return replace(event, earlier_seeds={})  # the replay's own event says which of them still hold
    return replace(event, usage=None) if isinstance(event, _WITH_USAGE) else event


def refit(entries: History, old: GraphDefinition, new: GraphDefinition, *, fixed: Collection[str]) -> History:
    """Return the steps rerouted by the new graph's edges. Raise `IncompatibleFlow` if it would not have run them too.

    The nodes in `fixed` are those that run next. They may differ although they finished in earlier rounds.
    """
    graph, progress, fitted = new.graph, Progress(), []
    for event, at in entries:
        if isinstance(event, events.FlowStarted):
            event = replace(event, start=graph.start, node_ids=graph.node_ids)
        elif isinstance(event, events.NodeStarted) and (node_id := event.node_id) not in progress.active:
            if node_id not in graph.nodes:
                raise incompatible(node_id, "has been removed")
            if event.visit == 1 and (key := _changed_key(node_id, old, new, is_fixed=node_id in fixed)):
                raise incompatible(node_id, f'its "{key}" has been changed')
            if node_id not in (due := planner.plan(graph, progress)):
                instead = f': it goes to "{due[0]}" first' if due else ""
                raise incompatible(node_id, f"the flow no longer leads to it there{instead}")
        elif isinstance(event, events.StepEnded) and (isinstance(event, events.NodeCompleted) or event.handle):
            rounds = progress.active[event.node_id].rounds
            event = replace(event, next=planner.follow(graph, event.node_id, event.handle, rounds))
            if isinstance(event, events.NodeCompleted) and event.output is not None:
                event = replace(event, ends_loops=planner.open_loops_around(progress, event.node_id))
        progress.apply(event)
        fitted.append(TimedEvent(event, at))
    return fitted


def _changed_key(node_id: str, old: GraphDefinition, new: GraphDefinition, *, is_fixed: bool) -> str | None:
    before, after = old.config(node_id, LIMITS), new.config(node_id, LIMITS)
    # A Loop reads its items once, and has set its keys in state.
    keys = ("type", "items", "item_key", "index_key") if is_fixed else ("type", *sorted(before | after))
    return next((key for key in keys if before.get(key) != after.get(key)), None)


def incompatible(node_id: str, change: str) -> IncompatibleFlow:
    message = f'node "{node_id}" has run already, and {change}; fork from before it, or start anew'
    return IncompatibleFlow(message, details={"node_id": node_id})
