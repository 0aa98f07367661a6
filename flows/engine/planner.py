"""The order of execution. Graph and progress go in, and the nodes to start come out.

All work is tagged with the rounds that it belongs to: a Loop tags what leaves by `body`, and the first node of a cycle
tags all that leaves it. A round has finished when nothing carries its tag.
"""

from functools import cached_property

from flows.engine.events import Arrival
from flows.engine.progress import Progress
from flows.graph.spec import Handle, NodeSpec
from flows.graph.structure import Graph
from flows.graph.topology import BODY, Topology

_LOOP, _CYCLE = "loop:", "cycle:"


def follow(graph: Graph[NodeSpec], node_id: str, handle: Handle, rounds: tuple[str, ...]) -> list[Arrival]:
    """Return the arrivals to queue when a node, which is in these rounds, leaves through a handle."""
    topology = graph.topology
    if node_id in topology.cycles and _CYCLE + node_id not in rounds:
        rounds += (_CYCLE + node_id,)
    if handle == BODY and node_id in topology.body:
        rounds += (_LOOP + node_id,)
    arrivals = []
    for edge in graph.edges_from(node_id, handle):
        if edge not in topology.back_edges:
            arrivals.append(Arrival(node_id=edge.target, rounds=rounds))
        elif _LOOP + edge.target not in rounds:  # a Loop comes round by itself
            before = topology.upstream[edge.target] ^ topology.bit[edge.target]
            around = tuple(tag for tag in rounds if topology.bit[tag.partition(":")[2]] & before)
            arrivals.append(Arrival(node_id=edge.target, rounds=around, back=True))
    return arrivals


def open_loops_around(progress: Progress, node_id: str) -> list[str]:
    around = (tag.removeprefix(_LOOP) for tag in progress.active[node_id].rounds if tag.startswith(_LOOP))
    return [loop for loop in around if loop in progress.loops]


def plan(graph: Graph[NodeSpec], progress: Progress) -> list[str]:
    """Return the nodes to start now. If no node is active and this is empty, nothing is left to run."""
    work = _UnfinishedWork(graph.topology, progress)
    free = [arrival for node_id, arrival in progress.queue.items() if not work.is_busy(node_id)]
    ready = [arrival.node_id for arrival in free if not work.must_wait(arrival)]
    ready += [loop for loop in progress.loops if loop not in progress.active and _LOOP + loop not in work.rounds]
    if ready or progress.active:
        return ready
    # In a tangle, such as a cycle with two ways in, joins can wait for each other. The earliest goes first.
    stuck = [arrival.node_id for arrival in free] or list(progress.loops)[-1:]
    return [min(stuck, key=graph.topology.bit.__getitem__)] if stuck else []


class _UnfinishedWork:
    """An execution's unfinished work: active steps, queued arrivals, and Loops with a round to come."""

    def __init__(self, topology: Topology, progress: Progress) -> None:
        self.topology, self.progress = topology, progress

    def is_busy(self, node_id: str) -> bool:
        return node_id in self.progress.active or node_id in self.progress.loops

    def must_wait(self, arrival: Arrival) -> bool:
        if arrival.back:
            return _CYCLE + arrival.node_id in self.rounds
        return self.topology.in_degree[arrival.node_id] > 1 and bool(self._other_work(arrival) & self._feeders(arrival))

    @cached_property
    def rounds(self) -> set[str]:
        queue, active, loops = self.progress.queue, self.progress.active, self.progress.loops
        tagged = [*queue.values(), *active.values(), *loops.values()]
        return {tag for work in tagged for tag in work.rounds}  # type: ignore[attr-defined]

    @cached_property
    def _pending(self) -> int:
        coming = (node_id for node_id, arrival in self.progress.queue.items() if not arrival.back)
        return self.topology.mask(coming) | self.topology.mask(self.progress.active)

    @cached_property
    def _next_rounds(self) -> dict[str, str]:
        returning = {_CYCLE + node_id: node_id for node_id, arrival in self.progress.queue.items() if arrival.back}
        return returning | {_LOOP + loop: loop for loop in self.progress.loops}

    def _other_work(self, join: Arrival) -> int:
        """Return a mask of the nodes with other work. The join's own next rounds wait for it, so they do not count."""
        later = (node_id for tag, node_id in self._next_rounds.items() if tag not in join.rounds)
        return (self._pending | self.topology.mask(later)) & ~self.topology.bit[join.node_id]

    def _feeders(self, join: Arrival) -> int:
        """Return a mask of the nodes that can reach a join in its round: forwards, or round a cycle it is not in."""
        topology = self.topology
        outside = [first for first in topology.cycles if _CYCLE + first not in join.rounds]
        feeders, known = topology.upstream[join.node_id], 0
        while feeders != known:
            known = feeders
            for first in outside:
                if feeders & topology.bit[first]:
                    feeders |= topology.cycles[first]
        return feeders
