"""The graph that an execution runs. A child stores none if that is a flow's version, or is part of its parent's."""

from functools import lru_cache
from typing import Any
from uuid import UUID

from flows.models import Execution, FlowVersion
from qadra.core import db, jsonvalues

SHARED = "{}"
"""What such a child stores. A parent and a version are deleted only along with the child, and never change."""


def flow_data(row: Execution) -> Any:
    return row.flow_snapshot or jsonvalues.parse(shared_text(row))


def shared_text(child: Execution) -> str:
    if child.flow_id:
        return _of_version(child.flow_id, child.flow_version)
    return _in_place(child.parent_id, child.lineage[-1][1])


def in_place(outer: Any, node_id: str) -> Any:
    """Return the graph that a node has as its option `flow`, if it has one."""
    options = next((node.get("data") or {} for node in outer["nodes"] if node["id"] == node_id), {})
    return inner.get("flow_data", inner) if isinstance(inner := options.get("flow"), dict) else None


@lru_cache(maxsize=32)
def _of_version(flow_id: UUID, version: int) -> str:
    return jsonvalues.dumps(db.one(FlowVersion.objects.filter(flow=flow_id, version=version), "flow").flow_data)


@lru_cache(maxsize=32)
def _in_place(parent_id: UUID, node_id: str) -> str:
    parents = Execution.objects.only("flow_snapshot", "flow", "flow_version", "parent", "lineage")
    return jsonvalues.dumps(in_place(flow_data(db.one(parents.filter(pk=parent_id), "execution")), node_id))
