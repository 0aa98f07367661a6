"""A flow's published versions."""

from typing import Any

from flows.models import Flow, FlowVersion
from flows.nodes.registry import graph_of
from flows.services import difference
from qadra.core import db, jsonvalues
from qadra.core.errors import Conflict


def locked(flow: Flow, *, version: int | None = None) -> Flow:
    """Return the flow as it is now, locked with its draft and its requests. It must still be at `version`, if given."""
    flow = db.one(Flow.objects.select_for_update().filter(pk=flow.pk), "flow")
    if version not in (None, flow.version):
        message = f'"{flow}" was saved as version {flow.version} after you opened version {version}'
        raise Conflict(message, code="version_conflict", details={"version": flow.version})
    return flow


def is_same(one: Any, other: Any) -> bool:
    """Compare JSON as it is stored. Unlike `==`, this tells `true` from 1, and sees the order of keys."""
    return jsonvalues.dumps(one) == jsonvalues.dumps(other)


def columns_for(flow_data: Any) -> dict[str, Any]:
    """Return the columns of a flow that hold its graph, or follow from it."""
    count = len(nodes) if isinstance(nodes := flow_data.get("nodes"), list) else 0
    problems = [vars(problem) for problem in graph_of(flow_data).problems]
    return {"flow_data": flow_data, "node_count": count, "problems": problems}


def graph(flow: Flow, version: int) -> Any:
    return flow.versions.filter(version=version).values_list("flow_data", flat=True).first()


def previous(flow: Flow) -> FlowVersion:
    """Return the latest version with another graph that can run. What a rollback has undone is passed over."""
    limit = flow.version
    for row in flow.versions.order_by("-version").iterator(chunk_size=10):
        if row.version > limit:
            continue
        if not (is_same(row.flow_data, flow.flow_data) or graph_of(row.flow_data).errors):
            return row
        limit = row.restores or row.version
    raise Conflict(f'"{flow}" has no earlier version to go back to', code="no_earlier_version")


def describe_change(flow: Flow, old: int, new: int) -> str:
    """Name the nodes and edges that were added, changed or removed."""
    graphs = dict(flow.versions.filter(version__in=(old, new)).values_list("version", "flow_data"))
    return str(difference.between(graphs.get(old), graphs.get(new)))
