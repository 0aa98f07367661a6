"""Finds what will go wrong in a graph that parses. Each find is a warning, so that a saved flow goes on running."""

from collections.abc import Iterator, Mapping
from typing import Any

from flows.graph.checks import options, paths
from flows.graph.checks.paths import check_loop_keys
from flows.graph.spec import NodeSpec
from flows.graph.structure import Graph, Problem

__all__ = ["check_loop_keys", "find_warnings"]


def find_warnings(
    graph: Graph[NodeSpec], configs: Mapping[str, tuple[type[NodeSpec], dict[str, Any]]]
) -> Iterator[Problem]:
    """Yield a graph's warnings. `configs` has each node's type, and its options as they were written."""
    for node_id, (node_type, config) in configs.items():
        for finding in options.warnings(node_id, node_type, config, graph.nodes.get(node_id)):
            yield Problem(node_id, "warning", finding.message, finding.field)
    for node_id, inner in graph.inner.items():
        yield from (problem.seen_from(node_id) for problem in inner.problems if problem.severity == "warning")
    if graph.start:
        yield from (Problem(node_id, "warning", message) for node_id, message in paths.warnings(graph))
