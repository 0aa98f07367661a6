"""What a person is shown as the name of a run's step, or of a flow's node."""

from flows.engine import snapshots
from flows.models import Execution
from flows.nodes.registry import graph_of

_STEPS = {
    "read_schema": "Read the schema",
    "write_sql": "Write the query",
    "query": "Run the query",
    "search": "Search the knowledge base",
    "format_output": "Format the answer",
    "request_approval": "Ask for approval",
}


def of_step(name: str, tool: str | None, target: str | None) -> str:
    if name in _STEPS:
        return _STEPS[name]
    if tool == "run_flow" and target:
        return f"Start {target}"
    words = (tool or name).replace("_", " ")
    return words[:1].upper() + words[1:] + (f": {target}" if target else "")


def of_nodes(execution: Execution) -> dict[str, str]:
    """Return each node's label in the flow as it ran, by the node's id. As on the canvas, the id stands in for none."""
    nodes = snapshots.flow_data(execution)["nodes"]
    return {node["id"]: str((node.get("data") or {}).get("label") or node["id"]) for node in nodes}


def in_order(execution: Execution) -> dict[str, str]:
    """Return the nodes' labels in the order in which the edges lead to them. A file lists nodes in any order."""
    names = of_nodes(execution)
    order = graph_of(snapshots.flow_data(execution)).topology.order
    return {node_id: names[node_id] for node_id in order if node_id in names} | names
