"""Who brought an execution to where it is. None of them may approve what it asks for."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef

from flows.engine import snapshots
from flows.engine.replay.history import GraphDefinition
from flows.models import Draft, Execution, ExecutionRequest, FlowVersion
from flows.nodes.registry import graph_of
from qadra.core.actors import COMMAND_LINE, Actor


@dataclass(frozen=True, kw_only=True)
class Requesters:
    latest: str
    """Who started the execution or, if it is a retry or a fork, asked for that."""
    others: list[str]
    began_at: datetime
    """When the work was first asked for: its first execution was started, or that one's trigger was saved."""

    @property
    def names(self) -> list[str]:
        return [self.latest, *self.others]


def of(execution_id: UUID) -> Requesters:
    """Return who started, retried or forked this work, and who has changed a flow that it runs since it began.

    A flow's earlier authors are left out: whoever starts a flow asks for it as it stands.
    """
    root_id = Execution.objects.values_list("root_id", flat=True).get(pk=execution_id)
    root = Execution.objects.only("tenant_id", "triggered_by", "created_at").get(pk=root_id)
    request = ExecutionRequest.objects.filter(pk=root_id).first()
    latest, earlier = (request.by, request.earlier) if request else (root.triggered_by, [])
    began_at = request.began_at if request else root.created_at
    others = [name for name in dict.fromkeys([*earlier, *_editors(root, since=began_at)]) if name != latest]
    return Requesters(latest=latest, others=others, began_at=began_at)


def record_replay(actor: Actor, origin: Execution, replay: Execution) -> None:
    """Note who asked for a retry or a fork, and its origin's requesters, which must outlast the origin."""
    before = of(origin.id)
    earlier = [*before.others, before.latest]
    # No version says who has edited a draft since.
    if replay.is_draft and snapshots.flow_data(replay) != snapshots.flow_data(origin):
        drafts = Draft.objects.filter(flow=replay.flow_id)
        earlier += [name for authors in drafts.values_list("authors", flat=True) for name in authors]
    ExecutionRequest.objects.create(execution=replay, by=actor.recorded_name, earlier=earlier, began_at=before.began_at)


def record_firing(execution: Execution, *, trigger_saved_at: datetime) -> None:
    """Note when a trigger's execution was asked for. Its member has not asked for any later change to the flow."""
    ExecutionRequest.objects.create(execution=execution, by=execution.triggered_by, began_at=trigger_saved_at)


def _editors(root: Execution, *, since: datetime) -> list[str]:
    runs_it = Execution.objects.filter(root_id=root.id, flow=OuterRef("flow"), flow_version__gte=OuterRef("version"))
    saved = FlowVersion.objects.filter(Exists(runs_it), flow__tenant=root.tenant_id, created_at__gt=since)
    rows = saved.order_by("created_at").values_list("flow", "version", "created_by__username", "authors")
    editors: list[str] = []
    for flow_id, version, publisher, authors in rows:
        names = [name for name in (*(authors or ()), publisher) if name not in (None, COMMAND_LINE)]
        if names and _changes_meaning(flow_id, version):
            editors += names
    return editors


@lru_cache(maxsize=4096)
def _changes_meaning(flow_id: UUID, version: int) -> bool:
    """Return whether a version does more than move or relabel nodes. Versions never change, so the answer is kept.

    A new name counts, since a SubFlow or a Map finds its flow by name.
    """
    pair = FlowVersion.objects.filter(flow=flow_id, version__in=(version - 1, version))
    meanings = [_meaning(name, flow_data) for name, flow_data in pair.values_list("name", "flow_data")]
    return len(meanings) < 2 or None in meanings or meanings[0] != meanings[1]


def _meaning(name: str, flow_data: Any) -> Any:
    graph = graph_of(flow_data)
    return None if graph.errors else (name, GraphDefinition(graph, flow_data).meaning())
