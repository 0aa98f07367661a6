"""Which nodes can reach which. A set of nodes is an integer with a bit for each, so a test costs one `&`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

BODY = "body"


@dataclass(frozen=True, slots=True)
class Edge:
    id: str
    source: str
    handle: str | None
    target: str


class Topology:
    """The part of a graph that Start can reach, split into back edges and an acyclic rest."""

    def __init__(self, start: str, edges: Iterable[Edge], *, loops: Collection[str]) -> None:
        outgoing: dict[str, list[Edge]] = defaultdict(list)
        for edge in edges:
            outgoing[edge.source].append(edge)
        self.order, self.back_edges = _walk(start, outgoing)
        self.bit = {node: 1 << position for position, node in enumerate(self.order)}
        self.forward = {node: [edge for edge in outgoing[node] if edge not in self.back_edges] for node in self.order}
        self.in_degree = Counter(edge.target for out in self.forward.values() for edge in out)

        # By forward edges; each includes the node itself.
        self.downstream, self.upstream = dict(self.bit), dict(self.bit)
        for node in self.order:
            for edge in self.forward[node]:
                self.upstream[edge.target] |= self.upstream[node]
        for node in reversed(self.order):
            self.downstream[node] |= self.reachable_by(self.forward[node])

        self.body = {loop: self.reachable_by(self._arm(loop, body=True)) for loop in loops if loop in self.bit}
        # For each node that a cycle goes back to, what can get there. A Loop's body going back to it is no cycle.
        self.cycles: dict[str, int] = {}
        for edge in self.back_edges:
            if edge.target not in self.body or self._leaves_loop(edge):
                self.cycles[edge.target] = self.cycles.get(edge.target, 0) | self.upstream[edge.source]

    def reachable_by(self, edges: Iterable[Edge]) -> int:
        return reduce(or_, (self.downstream[edge.target] for edge in edges), 0)

    def mask(self, nodes: Iterable[str]) -> int:
        return reduce(or_, (self.bit.get(node, 0) for node in nodes), 0)

    def members(self, mask: int) -> Iterator[str]:
        while mask:
            lowest = mask & -mask
            yield self.order[lowest.bit_length() - 1]
            mask ^= lowest

    def _arm(self, loop: str, *, body: bool) -> list[Edge]:
        return [edge for edge in self.forward[loop] if (edge.handle == BODY) == body]

    def _leaves_loop(self, edge: Edge) -> bool:
        if edge.source == edge.target:
            return edge.handle != BODY
        return bool(self.reachable_by(self._arm(edge.target, body=False)) & self.bit[edge.source])


def _walk(start: str, outgoing: dict[str, list[Edge]]) -> tuple[list[str], set[Edge]]:
    """Walk depth first. Return the nodes in topological order by their forward edges, and the back edges."""
    finished: list[str] = []
    back: set[Edge] = set()
    on_path = {start: True}
    path = [(start, iter(outgoing[start]))]
    while path:
        node, edges = path[-1]
        edge = next(edges, None)
        if edge is None:
            on_path[node] = False
            finished.append(path.pop()[0])
        elif edge.target not in on_path:
            on_path[edge.target] = True
            path.append((edge.target, iter(outgoing[edge.target])))
        elif on_path[edge.target]:
            back.add(edge)
    return finished[::-1], back
