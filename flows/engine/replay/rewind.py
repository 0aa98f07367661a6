"""Taking a journal back to where its failed items were unfinished, so that a retry goes on with them."""

from dataclasses import dataclass

from flows.engine import changes, events, failed_items, planner
from flows.engine.creation import Snapshot
from flows.engine.failed_items import ChildRun
from flows.engine.progress import Progress
from flows.engine.replay.history import History, TimedEvent
from flows.graph.structure import Graph
from flows.models import Execution
from flows.nodes.basic import End
from flows.nodes.contract import Node
from qadra.core.errors import Conflict

_ENDINGS = (events.FlowCompleted, events.FlowFailed, events.FlowCancelled)


@dataclass(frozen=True, kw_only=True)
class Rewound:
    entries: History
    visits: dict[str, int]
    """The last visit to each node that is left in `entries`."""
    runs_again: list[str]
    """The nodes that lost a step, because it came after one with failed items."""


def to_failed_items(execution: Execution, entries: History) -> Rewound:
    """Return a journal without the ends of its failed items and of their steps, and without what waited for those.

    The planner says what waited: a step that it would have started while the Map still ran is kept.
    """
    runs = failed_items.child_runs(event for event, _ in entries)
    counts = failed_items.counts_below(runs)
    if sum(run.failures(counts) for run in runs) < execution.failed_items:
        raise Conflict("the executions in which its items failed have been deleted; start anew", code="does_not_fit")
    undone = {place for run in runs if run.failures(counts) for place in _ending(run, entries)}
    graph, progress, first = Snapshot.from_execution(execution).graph, Progress(), min(undone, default=len(entries))
    kept: History = []
    runs_again: dict[str, None] = {}
    # A step that is kept may have changed a value that a dropped step wrote.
    for place, event in enumerate(changes.made_whole(entry.event for entry in entries)):
        if place > first and isinstance(event, events.NodeStarted) and not _could_start(event, graph, progress):
            runs_again[event.node_id] = None
        if place in undone or getattr(event, "node_id", None) in runs_again or isinstance(event, _ENDINGS):
            continue
        if isinstance(event, events.NodeCompleted) and isinstance(end := graph.nodes[event.node_id], End) and end.stop:
            message = (
                f'node "{event.node_id}" would stop the execution before its failed items had run; fork it instead'
            )
            raise Conflict(message, code="does_not_fit", details={"node_id": event.node_id})
        if isinstance(event, events.StepEnded):
            event = changes.shortened(event, progress.state)
        progress.apply(event)
        kept.append(TimedEvent(event, entries[place].at))
    visits = {node_id: node["visits"] for node_id, node in progress.node_states.items() if node["visits"]}
    return Rewound(entries=kept, visits=visits, runs_again=list(runs_again))


def _could_start(event: events.NodeStarted, graph: Graph[Node], progress: Progress) -> bool:
    if visit := progress.active.get(event.node_id):
        return visit.number == event.visit
    return event.node_id in planner.plan(graph, progress)


def _ending(run: ChildRun, entries: History) -> set[int]:
    """Return the places of the events that end a child and its step, and of the calls that may rest on its result."""
    places = {place for place in (run.finished_at, run.step_ended_at) if place is not None}
    if run.wait.key and run.finished_at is not None:
        later_keys = {run.wait.key}
        for place, (event, _) in enumerate(entries[run.finished_at : run.step_ended_at], run.finished_at):
            if getattr(event, "node_id", None) == run.wait.node_id:
                if isinstance(event, events.CallStarted):
                    later_keys.add(event.key)
                if getattr(event, "key", None) in later_keys:
                    places.add(place)
    return places
