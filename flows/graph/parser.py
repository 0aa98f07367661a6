"""From a flow's JSON to a `Graph`, noting every problem on the way."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from flows.graph.checks import check_loop_keys, find_warnings
from flows.graph.keys import RESERVED
from flows.graph.rails import Rails
from flows.graph.spec import ERROR, NodeSpec, options_of
from flows.graph.structure import Graph
from flows.graph.topology import Edge
from qadra.core.errors import did_you_mean
from qadra.core.jsonvalues import describe

N = TypeVar("N", bound=NodeSpec)

EDGES_PER_NODE = 10
MAX_ID_LENGTH = 200


def read_graph(data: Any, types: Mapping[str, type[N]], rails: Rails) -> Graph[N]:
    graph: Graph[N] = Graph()
    if message := _structure_error(data, rails):
        graph.error(None, message)
        return graph
    node_types: dict[str, type[N] | None] = {}
    written: dict[str, tuple[type[N], dict[str, Any]]] = {}
    graph.find_warnings = partial(find_warnings, graph, written)
    for position, raw in enumerate(data["nodes"], 1):
        node_id = raw.get("id") if isinstance(raw, dict) else None
        if not (isinstance(node_id, str) and 0 < len(node_id) <= MAX_ID_LENGTH):
            graph.error(None, f'node number {position} needs an "id": text of up to {MAX_ID_LENGTH} characters')
        elif node_id in node_types:
            graph.error(node_id, "two nodes have this id")
        else:
            node_type = node_types[node_id] = _read_node(graph, node_id, raw, types)
            if node_type:
                written[node_id] = (node_type, raw)
    graph.node_ids = list(node_types)
    for position, raw in enumerate(data.get("edges") or [], 1):
        _read_edge(graph, position, raw, node_types)
    for node_id, node in graph.nodes.items():
        if isinstance(inline := node.inner_flow(), dict):
            inner = graph.inner[node_id] = read_graph(inline, types, rails)
            inner.given_keys = node.inner_input_keys()
            graph.errors += [error.seen_from(node_id) for error in inner.errors]
            graph.missing_types |= inner.missing_types

    starts = [node_id for node_id, node_type in node_types.items() if node_type and node_type.part == "start"]
    if not starts:
        graph.error(None, "the flow has no Start node")
        return graph
    graph.start = starts[0]
    for extra in starts[1:]:
        graph.error(extra, f'a flow has one Start node, and "{graph.start}" is one already')
    check_loop_keys(graph)
    return graph


def _structure_error(data: Any, rails: Rails) -> str | None:
    if not (isinstance(data, dict) and isinstance(data.get("nodes"), list)):
        return 'a flow is an object with a list of "nodes" and a list of "edges"'
    if not isinstance(edges := data.get("edges") or [], list):
        return f'"edges" must be a list, not {describe(edges)}'
    if len(data["nodes"]) > rails.nodes:
        return rails.exceeded("nodes", "the flow").message
    if len(edges) > EDGES_PER_NODE * rails.nodes:
        return f"the flow has more than {EDGES_PER_NODE * rails.nodes:,} edges"
    return None


def _read_node(graph: Graph[N], node_id: str, raw: dict[str, Any], types: Mapping[str, type[N]]) -> type[N] | None:
    name, config = raw.get("type"), {} if raw.get("data") is None else raw["data"]
    if not isinstance(name, str):
        graph.error(node_id, 'it needs a "type", such as "Condition"')
        return None
    if name not in types:
        graph.missing_types.add(name)
        graph.error(node_id, f'there is no node type "{name}"{did_you_mean(name, types, cutoff=0.4)}')
        return None
    node_type = types[name]
    if not isinstance(config, dict):
        graph.error(node_id, f'"data" must be an object, not {describe(config)}')
        return node_type
    try:
        node = graph.nodes[node_id] = node_type.model_validate(config)
    except ValidationError as error:
        for detail in error.errors()[:20]:
            message = _error_message(detail)
            graph.error(node_id, message, _option_in(message, node_type))
    else:
        if node.result_key(node_id) == RESERVED:
            graph.error(node_id, f'the name "{RESERVED}" is reserved; set an output_key', "output_key")
        if problem := node.config_error(node_id):
            graph.error(node_id, problem, _option_in(problem, node_type))
    return node_type


def _option_in(message: str, node_type: type[NodeSpec]) -> str | None:
    """Return the option that an error begins with, or else the first that it quotes."""
    options = options_of(node_type)
    return next((word for word in re.findall(r'(?:^|")(\w+)', message) if word in options), None)


def _error_message(detail: ErrorDetails) -> str:
    parts = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in detail["loc"] if part != "[key]"]
    path = "".join(parts).removeprefix(".")
    if detail["type"] == "missing":
        return f'"{path}" is required'
    if detail["type"] == "model_type":
        return f"{path}: must be an object"
    cause = detail["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    cause = cause.replace("a valid dictionary", "an object").replace("a valid ", "a ")
    return f"{path}: {cause}" if path else cause


def _read_edge(graph: Graph[N], position: int, raw: Any, node_types: dict[str, type[N] | None]) -> None:
    if not (isinstance(raw, dict) and isinstance(raw.get("source"), str) and isinstance(raw.get("target"), str)):
        graph.error(None, f'edge number {position} needs a "source" and a "target", each the id of a node')
        return
    source, target, handle = raw["source"], raw["target"], raw.get("sourceHandle")
    edge = Edge(str(raw.get("id") or f"#{position}"), source, None if handle == "" else handle, target)
    if unknown := [end for end in (source, target) if end not in node_types]:
        near = next((end for end in (source, target) if end in node_types), None)
        hint = did_you_mean(unknown[0], node_types) if len(graph.errors) < 50 else ""
        way = "comes from" if unknown[0] == source else "leads to"
        graph.error(near, f'edge "{edge.id}" {way} "{unknown[0]}", which is not a node{hint}')
    elif not isinstance(handle, str | None):
        graph.error(source, f'edge "{edge.id}": "sourceHandle" must be text in quotes, not {describe(handle)}')
    else:
        graph.edges.append(edge)
        if (node_type := node_types[target]) and node_type.part == "start":
            graph.error(target, f'edge "{edge.id}" leads into Start; lead it to the node after Start')
        if message := _handle_error(edge, graph.nodes.get(source), node_types[source]):
            graph.error(source, message)


def _handle_error(edge: Edge, node: NodeSpec | None, node_type: type[NodeSpec] | None) -> str | None:
    if node_type is None or (node is None and node_type.handles_from):
        return None  # its handles cannot be known until its config is fixed
    handles = node.handles() if node else node_type.fixed_handles
    if edge.handle in (*handles, ERROR):
        return None
    if not handles:
        return f'edge "{edge.id}" leaves it, but nothing comes after {node_type.__name__}'
    offered = ", ".join("the ordinary one (no sourceHandle)" if handle is None else f'"{handle}"' for handle in handles)
    used = "names no handle" if edge.handle is None else f'uses the handle "{edge.handle}"'
    return f'edge "{edge.id}" {used}; {node_type.__name__} has {offered} and "{ERROR}"'
