"""What a flow's executions have used."""

from collections import defaultdict
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from flows.engine import journal
from flows.models import Flow
from flows.services import access
from flows.services.schemas import FlowCost
from qadra.core.actors import Actor
from qadra.llm.usage import USAGE_FIELDS, Usage

DEFAULT_DAYS, MAX_DAYS = 30, 3660


def for_flow(actor: Actor, flow: Flow, *, days: int) -> FlowCost:
    """Total the executions of the last `days` that the actor may see. A step that a replay took over counts once."""
    since = timezone.now() - timedelta(days=days)
    rows = access.executions(actor).filter(flow=flow, created_at__gte=since)
    spent = rows.filter(Q(input_tokens__gt=0) | Q(output_tokens__gt=0) | Q(unpriced_calls__gt=0))
    total, nodes = Usage(), defaultdict[str, Usage](Usage)
    ids = set(spent.values_list("pk", flat=True))
    for row in spent.only("completed_at", "lineage", "node_states", *USAGE_FIELDS).iterator():
        if not ids.isdisjoint(row.ancestor_ids):  # the flow ran itself, and the ancestor's usage holds this one's
            continue
        total += row.usage
        if not row.completed_at:  # its checkpoint may be behind
            row = rows.get(pk=row.pk)
        for node_id, node in (row.node_states if row.completed_at else journal.load(row)[0].node_states).items():
            if "usage" in node:
                nodes[node_id] += Usage.from_json(node["usage"])
    by_cost = sorted(nodes.items(), key=lambda item: (-item[1].known_cost_usd, -item[1].total_tokens))
    return FlowCost(flow_id=flow.id, since=since, executions=rows.count(), usage=total, nodes=dict(by_cost))
