"""The kinds of connection that the Ops tools use."""

from urllib.parse import urlsplit

from qadra.connections import http_kind
from qadra.connections.kinds import ConnectionKind
from qadra.core.errors import Invalid

_FILES = ("ca", "cert", "key", "token_file")


def _check_docker_url(url: str) -> str:
    parts = urlsplit(url)
    is_socket = parts.scheme == "unix" and parts.path and not parts.netloc
    if not (is_socket or (parts.scheme in ("http", "https") and parts.hostname)):
        raise Invalid("a Docker engine's URL is unix:///path/to/socket, or starts with http:// or https://")
    return url


PROMETHEUS = ConnectionKind(
    name="prometheus",
    label="Prometheus",
    example_url="https://prometheus.example",
    test=http_kind.test,
    http_refusal=None,
)
DOCKER = ConnectionKind(
    name="docker",
    label="Docker",
    example_url="unix:///var/run/docker.sock",
    check_url=_check_docker_url,
    file_parameters=_FILES,
)
KUBERNETES = ConnectionKind(
    name="kubernetes", label="Kubernetes", example_url="https://cluster.example:6443", file_parameters=_FILES
)
