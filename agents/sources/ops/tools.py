"""The Ops tools. A caller picks a target by name and can give no path, query or command of its own."""

import re
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from pydantic import Field

from agents.sources.ops import logs
from agents.sources.ops.kinds import DOCKER, KUBERNETES, PROMETHEUS
from agents.tools import registry
from agents.tools.contract import Allowlist, Arguments, Call, Tool
from qadra.connections import kinds
from qadra.core.errors import Invalid

_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"


class TailArguments(Arguments):
    lines: int = Field(50, ge=1, le=500, description="The most lines of log to give, after condensing.")


class LogArguments(TailArguments):
    contains: str = Field("", max_length=200, description="Only lines with this text, in either case.")


class WindowArguments(Arguments):
    minutes: int = Field(30, ge=1, le=43_200, description="How far back to look.")


def _check_container(value: str) -> None:
    if not re.fullmatch(r"[a-zA-Z0-9][a-zA-Z0-9_.-]+", value):
        raise Invalid(f'"{value}" is not the name of a container')


def _check_deployment(value: str) -> None:
    if not re.fullmatch(rf"{_LABEL}/{_LABEL}(?:\.{_LABEL})*", value):
        raise Invalid(f'a deployment is named as namespace/name, such as shop/checkout, and "{value}" is not')


def _where(call: Call) -> str:
    assert call.target.connection
    return f'"{call.target.connection}" ({call.target.connection.address})'


def _lazy(module: str, function: str) -> Callable[[Call], Awaitable[Any]]:
    """Return a tool's `run`, which imports its module at the first call, as psutil and aiohttp are slow to import."""
    return lambda call: getattr(import_module(f"{__package__}.{module}"), function)(call.target, **dict(call.arguments))


_CONTAINERS = Allowlist(check=_check_container, connection="docker")
_DEPLOYMENTS = Allowlist(check=_check_deployment, connection="kubernetes")
_READ_ONLY: dict[str, Any] = {"risky": False, "agents": ("ops",), "seconds": 35}

TOOLS = (
    Tool(
        name="host_snapshot",
        description="Gives the load, memory, disks and busiest processes of the machine that Qadra runs on.",
        run=_lazy("host", "read"),
        **_READ_ONLY,
    ),
    Tool(
        name="read_log",
        description="Gives the end of a log file, with repeated lines condensed.",
        run=_lazy("logs", "read"),
        arguments=LogArguments,
        targets=Allowlist(check=logs.check_path),
        **_READ_ONLY,
    ),
    Tool(
        name="prometheus_query",
        description="Runs a named Prometheus query, and gives the first, last, least, mean and most of each series.",
        run=_lazy("prometheus", "query"),
        arguments=WindowArguments,
        targets=Allowlist(connection="prometheus"),
        **_READ_ONLY,
    ),
    Tool(
        name="docker_read",
        description="Gives a Docker container's state, its use of CPU and memory, and the end of its log.",
        run=_lazy("docker", "read"),
        arguments=TailArguments,
        targets=_CONTAINERS,
        **_READ_ONLY,
    ),
    Tool(
        name="kubernetes_read",
        description="Gives a Kubernetes deployment's pods and warnings, and the log of its least healthy pod.",
        run=_lazy("kubernetes", "read"),
        arguments=TailArguments,
        targets=_DEPLOYMENTS,
        **_READ_ONLY,
    ),
    Tool(
        name="restart_container",
        description="Restarts a Docker container.",
        run=_lazy("docker", "restart"),
        targets=_CONTAINERS,
        agents=("ops",),
        effect=lambda call: f'Stop and start the container "{call.target.value}" on the Docker engine {_where(call)}.',
    ),
    Tool(
        name="restart_deployment",
        description="Starts a rolling restart of a Kubernetes deployment.",
        run=_lazy("kubernetes", "restart"),
        targets=_DEPLOYMENTS,
        agents=("ops",),
        effect=lambda call: f'Replace every pod of the deployment "{call.target.value}" in the cluster {_where(call)}.',
    ),
)


def register() -> None:
    kinds.register(PROMETHEUS, DOCKER, KUBERNETES)
    registry.register(*TOOLS)
