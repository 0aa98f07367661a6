"""The warnings that lie in one node's options."""

from collections.abc import Iterator
from typing import Any

from flows.graph import fields
from flows.graph.spec import Finding, NodeSpec, options_of
from qadra.core.errors import did_you_mean


def warnings(
    node_id: str, node_type: type[NodeSpec], config: dict[str, Any], node: NodeSpec | None
) -> Iterator[Finding]:
    """Yield the warnings about a config. `node` is None if the config has an error."""
    known = options_of(node_type)
    for key in [key for key in config if key not in known][:20]:
        if hint := did_you_mean(key, known, cutoff=0.8):
            yield Finding(key, f'{node_type.__name__} ignores "{key}"{hint}')
    if node is None:
        return
    for option, attribute in known.items():
        if isinstance(listed := getattr(node, attribute), list):
            ignored = fields.warnings(each for each in listed if isinstance(each, fields.Field))
            yield from (Finding(option, message) for message in ignored)
    yield from node.config_warnings()
