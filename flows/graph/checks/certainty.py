"""Which needs are sure to be met when each node starts, whichever handles the execution takes.

A set of needs is an integer with a bit for each, so one pass over the graph settles them all. State only grows, so a
later round of a Loop or a cycle has whatever the first had, and edges that lead back can be left out.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce
from operator import and_, or_

from flows.graph.checks.ways import Ways
from flows.graph.spec import Handle
from flows.graph.topology import BODY, Edge

ALL = -1
"""Where no execution arrives, every need is met."""
EFFORT_PER_EDGE = 50
"""How often an edge may be looked at again, on average, to tell what parallel branches bring to their joins."""


class Certainty:
    def __init__(self, ways: Ways, met_by: Callable[[Iterable[str]], int], given: Iterable[str]) -> None:
        """`met_by` gives the needs that some keys meet, and `given` are the keys that the execution starts with."""
        self._ways, self._graph, self._topology, self._met_by = ways, ways.graph, ways.topology, met_by
        self._gains = {
            node_id: {handle: met_by(keys) for handle, keys in by_handle.items()}
            for node_id, by_handle in ways.keys.items()
        }
        self._incoming: dict[str, list[Edge]] = defaultdict(list)
        for edges in self._topology.forward.values():
            for edge in edges:
                self._incoming[edge.target].append(edge)
        forks = (source for (source, _), edges in self._graph.by_handle.items() if len(edges) > 1)
        self._forks, self._ends = self._topology.mask(forks), self._topology.mask(self._graph.nodes_with_part("end"))
        nodes = self._graph.nodes.items()
        self._failing = ways.sure_to_reach(id for id, node in nodes if not node.handles() and node.part != "end")
        self._effort = EFFORT_PER_EDGE * (len(self._graph.edges) + 100)

        self.by_round: dict[str, int] = {}
        """For each Loop, the needs that its body meets in any round that the Loop outlives."""
        self._follow_rounds()
        self.before = {self._graph.start: met_by(given)}
        """For each node that Start can reach, the needs that are met when it starts."""
        self._follow_paths()

    def _follow_rounds(self) -> None:
        ahead: dict[str, int] = {}

        def by(node_id: str, handle: Handle) -> int:
            if self._ways.restarts(node_id, handle):
                return ALL  # the cycle is left by another handle in the end
            return self._gains[node_id][handle] | _any(ahead[target] for target in self._ways.onward(node_id, handle))

        for node_id in reversed(self._topology.order):
            if node_id in self._topology.body:
                loop, gains = self._graph.nodes[node_id], self._gains[node_id]
                self.by_round[node_id] = by(node_id, BODY)
                if loop.has_first_round():
                    gains["done"] |= self.by_round[node_id] & ~self._met_by(loop.round_keys())
            ahead[node_id] = _every(by(node_id, handle) for handle in self._ways.lasting(node_id))

    def _follow_paths(self) -> None:
        topology = self._topology
        dominators = {self._graph.start: topology.bit[self._graph.start]}
        for node_id in topology.order[1:]:
            edges = self._incoming[node_id]
            passed = _every(dominators[edge.source] for edge in edges)
            dominators[node_id] = passed | topology.bit[node_id]
            arriving = [self.before[edge.source] | self._gains[edge.source].get(edge.handle, ALL) for edge in edges]
            parting = topology.order[passed.bit_length() - 1]
            between = topology.downstream[parting] & topology.upstream[node_id] & ~topology.bit[node_id]
            if len(edges) == 1 or not between & self._forks:
                self.before[node_id] = _every(arriving)
            elif self._effort > 0:
                self.before[node_id] = self.before[parting] | self._brought_to(node_id, between)
            else:  # in so tangled a graph, better to miss a fault than to invent one
                self.before[node_id] = _any(arriving)

    def _brought_to(self, join: str, between: int) -> int:
        """Return the needs that the nodes between a join and its nearest dominator meet before the join starts.

        The join waits for all of them that run. So a path to it counts for what its own nodes set, and for what
        each branch that starts beside it cannot avoid setting.
        """
        ways, bit = self._ways, self._topology.bit
        first, *later = self._topology.members(between)
        inside = between & ~bit[first]
        unavoidable: dict[str, int] = {}
        by_handle: dict[tuple[str, Handle], int] = {}
        for node_id in reversed([first, *later]):
            self._effort -= len(self._topology.forward[node_id]) + len(self._gains[node_id])
            choices = []
            for handle, gains in self._gains[node_id].items():
                onward = ways.onward(node_id, handle)
                met = by_handle[node_id, handle] = gains | _any(unavoidable.get(target, 0) for target in onward)
                comes_again = any(bit[target] & inside for target in ways.restarts(node_id, handle))
                if handle == BODY and node_id in self._topology.body:
                    if self._topology.body[node_id] & self._ends:  # an End there skips "done"
                        choices.append(met & ~gains)
                elif not comes_again and self._failing.isdisjoint(onward):
                    choices.append(met)
            unavoidable[node_id] = _every(choices)
        brought = {first: 0}
        for node_id in (*later, join):
            edges = self._incoming[node_id]
            brought[node_id] = _every(brought[e.source] | by_handle.get((e.source, e.handle), ALL) for e in edges)
        return brought[join]


def _any(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


def _every(masks: Iterable[int]) -> int:
    return reduce(and_, masks, ALL)
