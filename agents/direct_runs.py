"""The execution of an agent that is asked outside any flow: a graph of one Agent node, whose input is sealed."""

from functools import cache
from typing import Any
from uuid import UUID

from pydantic import TypeAdapter

from agents import catalog
from agents.builtin import running
from agents.builtin.context import AgentFunction, RunContext, RunRequest
from agents.runs import records
from agents.runs.privacy import PLACEHOLDER, KeyedVault
from flows.engine import creation, events, journal
from flows.engine.call_history import CallHistory
from flows.models import Execution
from flows.nodes.contract import Step
from flows.services import executions
from qadra.core import correlation, db
from qadra.core.actors import Actor

NODE_ID = "agent"


def create(actor: Actor, request: RunRequest, vault: KeyedVault, **columns: Any) -> Execution:
    """Save a run and its execution, which share an id. The caller then drives it, or a worker soon will.

    `columns` are further fields of the execution, such as an `id` that makes a second try fail.
    """
    snapshot = creation.Snapshot(name=f"Agent {request.agent}", flow_data=_graph(request.agent))
    sealed = vault.seal(_requests().dump_python(request, mode="json"))
    starter = {"tenant": actor.tenant, **executions.starter_fields(actor), **vars(correlation.current())}
    execution = snapshot.execution({"request": sealed}, is_agent_run=True, **starter, **columns)
    with db.writing():
        creation.enqueue([execution], tell_workers=False)
        vault.save(execution.id)
        records.begin(execution.id, execution.id, NODE_ID, agent=request.agent, question_length=len(request.question))
    return execution


def load(step: Step) -> tuple[RunContext, AgentFunction]:
    """Return what the Agent node of such an execution is to run. This reads the database."""
    vault = KeyedVault.load(step.context.execution_id)
    request = _requests().validate_python(vault.open(step.scope.names["request"]))
    function = (
        catalog.ASSISTANT.function if request.agent == catalog.ASSISTANT.name else catalog.function_of(request.agent)
    )
    return RunContext(step, request, vault), function


def unscrubbed(execution_id: UUID, vault: KeyedVault) -> dict[str, Any]:
    """Return the fields of an ended run that quote the question. Only its asker still has the key to them."""
    calls = CallHistory.of(journal.read_visit(execution_id, NODE_ID, 1)).calls
    ended = call.ended if (call := calls.get(running.UNSCRUBBED)) else None
    return vault.open(ended.result) if isinstance(ended, events.CallCompleted) else {}


def _graph(agent: str) -> dict[str, Any]:
    return {
        "nodes": [
            {"id": "start", "type": "Start", "data": {}},
            {"id": NODE_ID, "type": "Agent", "data": {"agent": agent, "prompt": PLACEHOLDER}},
            {"id": "end", "type": "End", "data": {"output": {"run_id": "{{ qadra.execution_id }}"}}},
        ],
        "edges": [
            {"id": "asks", "source": "start", "target": NODE_ID},
            {"id": "ends", "source": NODE_ID, "target": "end"},
        ],
    }


@cache
def _requests() -> TypeAdapter[RunRequest]:
    return TypeAdapter(RunRequest)
