"""How one graph differs from another, by node and by edge. Moving a node is no change."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from qadra.core import jsonvalues
from qadra.core.errors import first_few
from qadra.core.schemas import ResponseModel

MAX_LISTED = 10


class OptionChange(ResponseModel):
    name: str = Field(description="A key of the node's `data`, or `type`.")
    before: Any
    after: Any


class NodeChange(ResponseModel):
    id: str
    type: str
    change: Literal["added", "changed", "removed"]
    options: list[OptionChange]

    def __str__(self) -> str:
        return f"node {self.id}"


class EdgeChange(ResponseModel):
    source: str
    handle: str | None
    target: str
    change: Literal["added", "removed"]

    def __str__(self) -> str:
        return f"edge {self.source}{f' ({self.handle})' if self.handle else ''} to {self.target}"


class GraphDifference(ResponseModel):
    nodes: list[NodeChange]
    edges: list[EdgeChange]

    def __str__(self) -> str:
        parts: list[NodeChange | EdgeChange] = [*self.nodes, *self.edges]
        names = {verb: [str(part) for part in parts if part.change == verb] for verb in ("added", "changed", "removed")}
        return "; ".join(f"{verb} {first_few(found, MAX_LISTED)}" for verb, found in names.items() if found)


def between(before: Any, after: Any) -> GraphDifference:
    old, new = _edges(before), _edges(after)
    edges = [
        EdgeChange(source=source, handle=handle or None, target=target, change="added" if key in new else "removed")
        for key in new | old
        if (key in old) != (key in new)
        for source, handle, target in [key]
    ]
    return GraphDifference(nodes=list(_node_changes(_nodes(before), _nodes(after))), edges=edges)


def _node_changes(old: dict[str, dict[str, Any]], new: dict[str, dict[str, Any]]) -> Iterator[NodeChange]:
    for node_id, node in (new | {key: node for key, node in old.items() if key not in new}).items():
        before, after = _options(old.get(node_id)), _options(new.get(node_id))
        values = [(name, before.get(name), after.get(name)) for name in after | before]
        if is_kept := node_id in old and node_id in new:
            values.insert(0, ("type", old[node_id].get("type"), node.get("type")))
        options = [
            OptionChange(name=name, before=one, after=other)
            for name, one, other in values
            if jsonvalues.dumps(one) != jsonvalues.dumps(other)
        ]
        if options or not is_kept:
            change: Any = "changed" if is_kept else "added" if node_id in new else "removed"
            yield NodeChange(id=node_id, type=str(node.get("type")), change=change, options=options)


def _options(node: dict[str, Any] | None) -> dict[str, Any]:
    return data if isinstance(data := (node or {}).get("data"), dict) else {}


def _nodes(flow_data: Any) -> dict[str, dict[str, Any]]:
    return {str(node.get("id")): node for node in _objects(flow_data, "nodes")}


def _edges(flow_data: Any) -> dict[tuple[str, str, str], None]:
    return dict.fromkeys(
        (str(edge.get("source")), str(edge.get("sourceHandle") or ""), str(edge.get("target")))
        for edge in _objects(flow_data, "edges")
    )


def _objects(flow_data: Any, key: str) -> list[dict[str, Any]]:
    """Return a graph's nodes or its edges. One with errors may hold anything there."""
    items = flow_data.get(key) if isinstance(flow_data, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
