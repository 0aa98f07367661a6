"""Following a directly asked run: its execution's stream, told as the run's tokens and steps."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from typing import Any
from uuid import UUID

from agents.models.runs import Run
from agents.runs import labels, traces
from flows.models import Execution
from flows.services import streams
from flows.services.streams import Message
from qadra.core import db
from qadra.core.actors import Actor

_STEP_KEYS = ("name", "kind", "tool", "target")
_FLOW_KEYS = ("node_id", "text", "handle", "kind", "wait_id", "prompt", "fields", "role", "error", "output")


async def follow(actor: Actor, execution: Execution, *, start: Callable[[], object]) -> AsyncGenerator[list[Message]]:
    """Yield batches of a run's events until it ends or pauses. `start` is called once no token can be missed."""
    abouts: dict[str, dict[str, Any]] = {}
    children: dict[str, str] = {}
    is_started = False
    async with aclosing(streams.follow(actor, execution)) as batches:
        async for batch in batches:
            if not is_started:
                is_started = True
                start()
            told = [event for message in batch for event in _run_events(message, abouts)]
            if any("agent" in about for about in abouts.values()):
                told[:0] = await db.off_loop(_child_steps)(execution.id, children)
            yield told
            for message in batch:
                about = message["data"].get("about", {})
                if "execution_id" in about:
                    async for events in _follow_flow(actor, UUID(about["execution_id"]), about["seconds"]):
                        yield events


def of_flow(execution: Execution, batch: list[Message]) -> list[Message]:
    """Convert a flow's events for a reply's stream: drop the state, and name the execution and the node."""
    origin, told = {"execution_id": str(execution.id), "flow_name": execution.flow_name}, []
    names = labels.of_nodes(execution) if batch else {}
    for event, data in ((message["event"], message["data"]) for message in batch if message["event"] != "done"):
        label = {"label": names.get(data["node_id"], data["node_id"])} if "node_id" in data else {}
        told.append({"event": event, "data": origin | {key: data[key] for key in _FLOW_KEYS if key in data} | label})
    return told


def _run_events(message: Message, abouts: dict[str, dict[str, Any]]) -> Iterator[Message]:
    event, data = message["event"], message["data"]
    if event == "node_token":
        yield {"event": "token", "data": {"text": data["text"]}}
    elif event.startswith("call_"):
        about = abouts[data["key"]] = data.get("about") or abouts.get(data["key"], {})
        if "name" in about and "agent" not in about:
            yield _step(about, traces.status_of(event, data.get("code")))


def _child_steps(run_id: UUID, known: dict[str, str]) -> list[Message]:
    """Return a step for each child run whose status is not the `known` one, and note that status."""
    statuses = Run.objects.filter(parent=run_id).order_by("agent").values_list("agent", "status")
    changed = {agent: status for agent, status in statuses if known.get(agent) != status}
    known.update(changed)
    return [_step({"name": agent, "kind": "agent"}, status) for agent, status in changed.items()]


def _step(about: dict[str, Any], status: str) -> Message:
    data = {key: about.get(key) for key in _STEP_KEYS}
    label = labels.of_step(about["name"], data["tool"], data["target"])
    return {"event": "step", "data": {**data, "label": label, "status": str(status)}}


async def _follow_flow(actor: Actor, execution_id: UUID, seconds: float) -> AsyncGenerator[list[Message]]:
    """Yield the events of a flow that the run has started, for as long as the run waits for it."""
    if (execution := await db.off_loop(db.fetch)(Execution, execution_id)) is None:
        return
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    async with aclosing(streams.follow(actor, execution)) as batches:
        async for batch in batches:
            yield of_flow(execution, batch)
            if loop.time() > deadline:
                return
