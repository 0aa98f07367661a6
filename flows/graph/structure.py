"""A flow's graph after parsing."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Literal, TypeVar

from flows.graph.fields import Field
from flows.graph.spec import Handle, NodeSpec
from flows.graph.topology import Edge, Topology

N = TypeVar("N", bound=NodeSpec, covariant=True)


@dataclass(frozen=True)
class Problem:
    node_id: str | None
    severity: Literal["error", "warning"]
    message: str
    field: str | None = None
    """The node's option that the problem is about, if it is about one."""

    def seen_from(self, node_id: str) -> "Problem":
        """Return a problem of an inline graph as one of the node that holds the graph."""
        return Problem(node_id, self.severity, f"in its flow, {self}", "flow")

    def __str__(self) -> str:
        return f'node "{self.node_id}": {self.message}' if self.node_id else self.message


@dataclass
class Graph(Generic[N]):
    """The nodes and edges that could be parsed, and the problems found. The graph can run only if `errors` is empty."""

    nodes: dict[str, N] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    start: str = ""
    node_ids: list[str] = field(default_factory=list)
    """The id of every node, including those that `nodes` lacks because their config is invalid."""
    inner: dict[str, "Graph[N]"] = field(default_factory=dict)
    """The inline graphs of SubFlow and Map nodes, by node id."""
    given_keys: frozenset[str] | None = None
    """For an inline graph, the keys of the input that it is given, if they are known."""
    errors: list[Problem] = field(default_factory=list)
    find_warnings: Callable[[], Iterable[Problem]] = tuple
    """Only `problems` calls it, so an execution never pays for the search."""
    missing_types: set[str] = field(default_factory=set)
    """The node types that it or an inline graph names, and that this process lacks. Each is an error too."""

    @cached_property
    def problems(self) -> list[Problem]:
        return [*self.errors, *self.find_warnings()]

    @property
    def inputs(self) -> list[Field]:
        """The fields that Start declares."""
        return getattr(self.nodes.get(self.start), "inputs", [])

    def error(self, node_id: str | None, message: str, option: str | None = None) -> None:
        self.errors.append(Problem(node_id, "error", message, option))

    def edges_from(self, node_id: str, handle: Handle) -> list[Edge]:
        return self.by_handle.get((node_id, handle), [])

    def connected(self, node_id: str) -> frozenset[Handle]:
        """Return the node's handles that have an outgoing edge."""
        return self._connected.get(node_id, frozenset())

    def nodes_with_part(self, part: str) -> list[str]:
        return [node_id for node_id, node in self.nodes.items() if node.part == part]

    def every_node(self) -> list[tuple[str, N]]:
        """Return every node with its id. A node of an inline graph has the id of the outermost node around it."""
        nested = [(node_id, node) for node_id, inner in self.inner.items() for _, node in inner.every_node()]
        return [*self.nodes.items(), *nested]

    @cached_property
    def by_handle(self) -> dict[tuple[str, Handle], list[Edge]]:
        grouped = defaultdict(list)
        for edge in self.edges:
            grouped[edge.source, edge.handle].append(edge)
        return dict(grouped)

    @cached_property
    def _connected(self) -> dict[str, frozenset[Handle]]:
        handles = defaultdict(list)
        for node_id, handle in self.by_handle:
            handles[node_id].append(handle)
        return {node_id: frozenset(used) for node_id, used in handles.items()}

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.start, self.edges, loops=self.nodes_with_part("loop"))
