"""What a flow's executions have used."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from itertools import chain
from operator import add
from typing import Any

from django.db.models import Q
from django.utils import timezone

from flows.engine import journal
from flows.models import Flow
from flows.services import access
from flows.services.schemas import FlowCost
from qadra.core.actors import Actor
from qadra.llm.usage import USAGE_FIELDS, Usage

DEFAULT_DAYS, MAX_DAYS = 30, 3660


class _Sum:
    """Adds up the `USAGE_FIELDS` in a fraction of the time that making a `Usage` of each would take."""

    def __init__(self) -> None:
        self._amounts: list[Any] = [0] * len(USAGE_FIELDS)

    def add(self, amounts: Iterable[float]) -> None:
        self._amounts = list(map(add, self._amounts, amounts))

    def usage(self) -> Usage:
        return Usage() + Usage(*self._amounts)  # which rounds the cost


def for_flow(actor: Actor, flow: Flow, *, days: int) -> FlowCost:
    """Total the executions of the last `days` that the actor may see. A step that a replay took over counts once."""
    since = timezone.now() - timedelta(days=days)
    rows = access.executions(actor).filter(flow=flow, created_at__gte=since)
    spent = rows.filter(Q(input_tokens__gt=0) | Q(output_tokens__gt=0) | Q(unpriced_calls__gt=0))
    total, nodes = _Sum(), defaultdict[str, _Sum](_Sum)
    # If the flow ran itself, the ancestor's usage holds its descendant's.
    ids = {str(pk) for pk in spent.values_list("pk", flat=True)} if spent.exclude(parent=None).exists() else set()
    columns = ("lineage", "node_states", *USAGE_FIELDS)
    ended: Iterable[Any] = spent.filter(completed_at__isnull=False).values_list(*columns).iterator(500)
    unfinished: Iterable[Any] = (  # whose checkpoints may be behind
        (row.lineage, journal.load(row)[0].node_states, *(getattr(row, name) for name in USAGE_FIELDS))
        for row in spent.filter(completed_at=None).defer("flow_snapshot", "input").iterator(20)
    )
    for lineage, node_states, *amounts in chain(ended, unfinished):
        if not any(ancestor in ids for ancestor, _ in lineage):
            total.add(amounts)
            for node_id, node in node_states.items():
                if usage := node.get("usage"):
                    nodes[node_id].add([usage.get(name, 0) for name in USAGE_FIELDS])
    by_node = {node_id: amounts.usage() for node_id, amounts in nodes.items()}
    by_cost = sorted(by_node.items(), key=lambda item: (-item[1].known_cost_usd, -item[1].total_tokens))
    return FlowCost(flow_id=flow.id, since=since, executions=rows.count(), usage=total.usage(), nodes=dict(by_cost))
