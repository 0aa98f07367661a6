"""The kinds of connection that the Ops tools use."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from urllib.parse import urlsplit

from qadra.connections.client import ConnectionClient
from qadra.connections.kinds import ConnectionKind
from qadra.core.errors import Invalid

FILES = ("ca", "cert", "key", "token_file")


def _check_docker_url(url: str) -> str:
    parts = urlsplit(url)
    is_socket = parts.scheme == "unix" and parts.path and not parts.netloc
    if not (is_socket or (parts.scheme in ("http", "https") and parts.hostname)):
        raise Invalid("a Docker engine's URL is unix:///path/to/socket, or starts with http:// or https://")
    return url


def _test_in(module: str) -> Callable[[ConnectionClient], Awaitable[str]]:
    """Return a kind's `test`, which imports its module at the first call, as aiohttp is slow to import."""

    async def test(client: ConnectionClient) -> str:
        return str(await (await asyncio.to_thread(import_module, f"{__package__}.{module}")).test(client))

    return test


PROMETHEUS = ConnectionKind(
    name="prometheus",
    label="Prometheus",
    example_url="https://prometheus.example",
    test=_test_in("prometheus"),
    http_refusal=None,
)
DOCKER = ConnectionKind(
    name="docker",
    label="Docker",
    example_url="unix:///var/run/docker.sock",
    check_url=_check_docker_url,
    file_parameters=FILES,
    test=_test_in("docker"),
)
KUBERNETES = ConnectionKind(
    name="kubernetes",
    label="Kubernetes",
    example_url="https://cluster.example:6443",
    file_parameters=FILES,
    test=_test_in("kubernetes"),
)
