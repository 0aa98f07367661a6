"""A trial is an execution of a graph of one node, so the engine, the policy and the budgets treat it as any other."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.db import IntegrityError

from flows import signals
from flows.engine import creation
from flows.engine.creation import Snapshot
from flows.engine.state_size import within_limit
from flows.models import Execution, Flow
from flows.nodes.registry import graph_of, node_types
from flows.services import access, attachments, authority, executions, provenance
from flows.services.trials import states
from flows.services.trials.schemas import Subject, TriedNode
from qadra.core import audit, correlation, db
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, NotFound


def start(actor: Actor, flow: Flow, subject: Subject, *, send: bool) -> Execution:
    """Try a node as a part of this flow. Without `send`, it stops before its first write."""
    state = states.of(actor, subject)
    if flow.run_roles:  # with none, it is for everyone or for other flows
        access.require_run(actor, flow)
    flow_data = _graph_around(subject.node)
    snapshot = Snapshot(name=flow.name, flow_data=flow_data, flow_id=flow.id, is_draft=True, unpublished_of=flow.id)
    authority.require_authority(actor, snapshot.graph)
    values, files = attachments.resolve(actor, snapshot.graph.inputs, state.values, from_disk=False)
    starter = {"tenant": actor.tenant, **executions.starter_fields(actor), **vars(correlation.current())}
    trial = snapshot.execution(values, is_trial=True, holds_writes=not send, **starter)
    try:
        with db.writing():
            creation.enqueue([trial])
            attachments.attach(files, trial.id)
            if send:  # no list shows a trial, and what it sends need not pass the tool policy
                details = {"node": subject.node.id, "type": subject.node.type}
                audit.record(actor, audit.Action.ADDED, "trial that writes", trial, **details)
            if origin := state.origin:
                provenance.record([trial.id], provenance.sources([*origin.ancestor_ids, origin.id]))
                signals.execution_replayed.send(Execution, origin=origin, execution=trial)
    except IntegrityError:
        raise NotFound(f'the flow "{flow}" has just been deleted') from None
    return trial


def _graph_around(node: TriedNode) -> dict[str, Any]:
    """Return a graph that lists the node first, gives it one attempt, and ends after any handle but `error`."""
    tried = within_limit({**node.model_dump(), "data": {**node.data, "retry": None}}, settings.QADRA_RAILS, "the node")
    start, end = (f"{name} of the trial" if name == node.id else name for name in ("start", "end"))
    nodes, edges = [tried], list[dict[str, Any]]()
    if not ((node_type := node_types().get(node.type)) and node_type.part == "start"):
        nodes.append({"id": start, "type": "Start"})
        edges.append({"source": start, "target": node.id})
    graph = graph_of({"nodes": nodes, "edges": edges})
    if errors := graph.errors:
        listed = "; ".join(error.message for error in errors[:10])
        raise Invalid(f"the node has errors: {listed}", code="invalid_flow", details=list(map(asdict, errors)))
    if handles := graph.nodes[node.id].handles():
        nodes.append({"id": end, "type": "End", "data": {"output": {}, "stop": True}})
        edges += ({"source": node.id, "sourceHandle": handle, "target": end} for handle in handles)
    return {"nodes": nodes, "edges": edges}
