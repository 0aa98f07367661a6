"""Finding credentials that were typed into a request. Those of connections and webhooks are never read."""

import re
from collections.abc import Iterator
from typing import Any

from flows.graph.templates.syntax import is_template
from qadra.operations.definitions.format import Content, Definitions

_NAME = re.compile(
    r"(x-)?token|.*(authorization|cookie|secret|password|(api|secret|subscription)[-_]?key"
    r"|(access|api|auth|private|refresh)[-_]?token)",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"\w+://[^/@{]*:[^/@{]+@")
_IN_QUERY = re.compile(r"[?&]([\w-]+)=([^&#]+)")


def places(definitions: Definitions) -> Iterator[str]:
    """Say where each is. A test keeps what its nodes sent, so it may hold one that the graph no longer does."""
    for name, flow in definitions.flows.items():
        nodes = flow["flow_data"].get("nodes")
        for node in nodes if isinstance(nodes, list) else ():
            if isinstance(node, dict):
                yield from (f'flow "{name}", node "{node.get("id")}": {each}' for each in _within(node))
        for case in flow["cases"]:
            yield from (f'flow "{name}", test "{case["name"]}": {each}' for each in _within(case.get("sent")))


def _within(value: Any) -> list[str]:
    """Look at all options that have a `url`, as they are written: a node with an error is exported too."""
    requests = (each for each in _objects(value) if isinstance(each.get("url"), str))
    return list(dict.fromkeys(place for request in requests for place in _in_request(request)))


def _in_request(options: Content) -> Iterator[str]:
    if _PASSWORD_IN_URL.match(options["url"]):
        yield "the password in its URL"
    parts = _objects([options.get(name) for name in ("headers", "query", "form", "json")])
    for key, value in [*_IN_QUERY.findall(options["url"]), *(pair for part in parts for pair in part.items())]:
        if value and isinstance(value, str) and not is_template(value) and _NAME.fullmatch(key):
            yield f'"{key}"'


def _objects(value: Any) -> Iterator[Content]:
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(part)
