"""The ways by which an execution can leave each node, which the checks of paths and of variables share."""

from collections.abc import Collection, Iterable

from flows.graph.spec import ERROR, MUST_CONNECT, Handle, NodeSpec
from flows.graph.structure import Graph
from flows.graph.topology import BODY, Edge


class Ways:
    def __init__(self, graph: Graph[NodeSpec]) -> None:
        self.graph, self.topology = graph, graph.topology
        self.keys = {node_id: self._keys_by_handle(node_id) for node_id in self.topology.order}
        """For each node, the handles that an execution can go on by, each with the keys that are then set."""

    def lasting(self, node_id: str) -> list[Handle]:
        """Return the handles of which a node takes one in the end. A Loop goes on from its body by `done`."""
        return [handle for handle in self.keys[node_id] if handle != BODY or node_id not in self.topology.body]

    def onward(self, node_id: str, handle: Handle) -> list[str]:
        """Return the nodes that a handle leads forward to."""
        return [edge.target for edge in self.graph.edges_from(node_id, handle) if edge not in self.topology.back_edges]

    def restarts(self, node_id: str, handle: Handle) -> list[str]:
        """Return the first node of each cycle that a handle leads back to."""
        return [edge.target for edge in self.graph.edges_from(node_id, handle) if self._restarts(edge)]

    def sure_to_reach(self, goals: Iterable[str], *, or_restart: bool = False) -> set[str]:
        """Return the nodes from which every way leads to one of the goals."""
        sure = set(goals)
        for node_id in reversed(self.topology.order):
            arrives = [
                not sure.isdisjoint(self.onward(node_id, handle)) or (or_restart and self.restarts(node_id, handle))
                for handle in self.lasting(node_id)
            ]
            if arrives and all(arrives):
                sure.add(node_id)
        return sure

    def _keys_by_handle(self, node_id: str) -> dict[Handle, Collection[str]]:
        if (node := self.graph.nodes.get(node_id)) is None:
            return {}  # it has an error, so nothing runs after it
        connected = self.graph.connected(node_id)
        closed = {*node.optional_handles, *set(MUST_CONNECT).intersection(node.fixed_handles)}.difference(connected)
        ways = {handle: keys for handle, keys in node.keys_by_handle(node_id).items() if handle not in closed}
        return ways | {ERROR: (ERROR,)} if ERROR in connected else ways

    def _restarts(self, edge: Edge) -> bool:
        if edge not in self.topology.back_edges:
            return False
        ends_a_round = self.topology.body.get(edge.target, 0) & self.topology.bit[edge.source]
        return edge.target in self.topology.cycles and not ends_a_round
