"""Finds what will go wrong in a graph that parses. Each find is a warning, so that a saved flow goes on running."""

from collections.abc import Iterator, Mapping
from typing import Any

from flows.graph.checks import options, paths, variables
from flows.graph.checks.paths import check_loop_keys
from flows.graph.checks.ways import Ways
from flows.graph.spec import NodeSpec
from flows.graph.structure import Graph, Problem

__all__ = ["check_loop_keys", "find_warnings"]


def find_warnings(
    graph: Graph[NodeSpec], written: Mapping[str, tuple[type[NodeSpec], dict[str, Any]]]
) -> Iterator[Problem]:
    """Yield a graph's warnings. `written` has each node's type, and the node as it was written."""
    read = frozenset().union(*(node.reads() for node in graph.nodes.values()))
    for node_id, (node_type, raw) in written.items():
        config = raw["data"] if isinstance(raw.get("data"), dict) else {}
        node, inner = graph.nodes.get(node_id), graph.inner.get(node_id)
        findings = [*options.misplaced(node_type, raw, config), *options.unknown(node_type, config, node)]
        if node:
            findings += [*options.unreadable_names(node_id, node, read), *node.config_warnings()]
        if node and inner:
            findings += node.inner_input_warnings(inner.inputs)
        yield from (Problem(node_id, "warning", finding.message, finding.field) for finding in findings)
        if inner:
            yield from (problem.seen_from(node_id) for problem in inner.problems if problem.severity == "warning")
    if graph.start:
        ways = Ways(graph)
        yield from (Problem(node_id, "warning", message) for node_id, message in paths.warnings(ways))
        yield from variables.warnings(ways)
