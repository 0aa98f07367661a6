"""What changed in a flow's graph from one version to another."""

from typing import Any

from flows.models import Flow
from qadra.core.errors import first_few

MAX_LISTED = 10


def describe_change(flow: Flow, old: int, new: int) -> str:
    """Name the nodes and edges that were added, changed or removed. Moving a node is no change."""
    graphs = dict(flow.versions.filter(version__in=(old, new)).values_list("version", "flow_data"))
    before, after = _parts(graphs.get(old)), _parts(graphs.get(new))
    changes = {
        "added": [name for name in after if name not in before],
        "changed": [name for name in after if before.get(name, after[name]) != after[name]],
        "removed": [name for name in before if name not in after],
    }
    return "; ".join(f"{verb} {first_few(names, MAX_LISTED)}" for verb, names in changes.items() if names)


def _parts(flow_data: Any) -> dict[str, Any]:
    nodes = {f"node {node.get('id')}": (node.get("type"), node.get("data")) for node in _objects(flow_data, "nodes")}
    return nodes | dict.fromkeys(map(_edge_name, _objects(flow_data, "edges")))


def _edge_name(edge: dict[str, Any]) -> str:
    handle = f" ({edge['sourceHandle']})" if edge.get("sourceHandle") else ""
    return f"edge {edge.get('source')}{handle} to {edge.get('target')}"


def _objects(flow_data: Any, key: str) -> list[dict[str, Any]]:
    """Return a graph's nodes or its edges. A draft may hold anything there."""
    items = flow_data.get(key) if isinstance(flow_data, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
