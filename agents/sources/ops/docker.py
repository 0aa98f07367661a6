"""Reading and restarting one container, through the Docker Engine API."""

import asyncio
from typing import Any

from agents.sources.ops import endpoints, logs
from agents.sources.ops.endpoints import Endpoint, optional
from agents.tools.contract import Target, ToolError
from qadra.connections.client import ConnectionClient

STOP_SECONDS = 10


async def read(target: Target, lines: int) -> dict[str, Any]:
    """Return a container's state, usage and log. Only these fields: its details hold its environment too."""
    async with endpoints.connect(target.connection) as engine:
        container = await _inspect(engine, target.value)
        usage, log = await asyncio.gather(optional(_usage(engine, container)), optional(_log(engine, container, lines)))
    state = container["State"]
    return {
        "container": target.value,
        "image": container["Config"].get("Image"),
        "status": state.get("Status"),
        "health": (state.get("Health") or {}).get("Status"),
        "started_at": state.get("StartedAt"),
        "restarts": container.get("RestartCount"),
        "exit_code": state.get("ExitCode"),
        "out_of_memory": state.get("OOMKilled"),
        "usage": usage,
        "log": log,
    }


async def restart(target: Target) -> dict[str, Any]:
    async with endpoints.connect(target.connection) as engine:
        container = await _inspect(engine, target.value)
        await engine.send("POST", f"/containers/{container['Id']}/restart", params={"t": STOP_SECONDS})
    return {"restarted": target.value, "id": container["Id"][:12]}


async def test(client: ConnectionClient) -> str:
    async with endpoints.connect(client.connection) as engine:
        return f"Docker {await engine.version('Version')} answered."


async def _inspect(engine: Endpoint, name: str) -> dict[str, Any]:
    """Fetch a container by exact name. Docker tries an unknown name as an id prefix, so "db" could find another."""
    container: dict[str, Any] = await engine.json(f"/containers/{name}/json")
    if container.get("Name") != f"/{name}":
        raise ToolError(f'"{engine.name}" has no container named "{name}"')
    return container


async def _usage(engine: Endpoint, container: dict[str, Any]) -> dict[str, Any] | None:
    if not container["State"].get("Running"):
        return None
    stats = await engine.json(f"/containers/{container['Id']}/stats", stream="false")
    now, before, memory = (stats.get(part) or {} for part in ("cpu_stats", "precpu_stats", "memory_stats"))
    spent = now.get("cpu_usage", {}).get("total_usage", 0) - before.get("cpu_usage", {}).get("total_usage", 0)
    elapsed = now.get("system_cpu_usage", 0) - before.get("system_cpu_usage", 0)
    counters = memory.get("stats", {})
    cache = counters.get("total_inactive_file", counters.get("inactive_file", 0))
    return {
        "cpu_percent": round(100 * spent / elapsed * now.get("online_cpus", 1), 1) if elapsed > 0 else None,
        "memory_mb": (memory.get("usage", 0) - cache) // 2**20,
        "memory_limit_mb": memory.get("limit", 0) // 2**20,
    }


async def _log(engine: Endpoint, container: dict[str, Any], lines: int) -> dict[str, Any]:
    query = {"stdout": "true", "stderr": "true", "tail": logs.TAIL_LINES}
    unpack = bytes if container["Config"].get("Tty") else _unframed
    content = await engine.send("GET", f"/containers/{container['Id']}/logs", params=query, unpack=unpack)
    return await asyncio.to_thread(logs.condense, content, lines=lines)


def _unframed(stream: bytes) -> bytes:
    """Strip the 8-byte header, ending in the length, that each log chunk has if the container has no terminal."""
    chunks, offset = [], 0
    while offset + 8 <= len(stream):
        end = offset + 8 + int.from_bytes(stream[offset + 4 : offset + 8])
        chunks.append(stream[offset + 8 : end])
        offset = end
    return b"".join(chunks)
