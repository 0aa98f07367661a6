"""The warnings that lie in one node's options."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from pydantic import BaseModel

from flows.graph import fields
from flows.graph.spec import Finding, NodeSpec, options_of
from flows.graph.templates.syntax import is_readable
from qadra.core.errors import did_you_mean

MAX_PER_NODE = 20


def unknown(node_type: type[NodeSpec], config: dict[str, Any], node: NodeSpec | None) -> Iterator[Finding]:
    """Yield a warning for each option that is written and has no effect. `node` is None if the config has an error."""
    name = node_type.__name__
    for key, advice in _unknown_keys(node_type, config):
        yield Finding(key, f'{name} ignores "{key[:200]}", since it has no such option{advice}')
    if node is None:
        return
    for option, attribute in options_of(node_type).items():
        for path, advice in islice(_unknown_within(getattr(node, attribute), config.get(option), option), MAX_PER_NODE):
            yield Finding(option, f'{name} ignores "{path}", since it has no such option{advice}')
        if isinstance(listed := getattr(node, attribute), list):
            ignored = fields.warnings(each for each in listed if isinstance(each, fields.Field))
            yield from (Finding(option, message) for message in ignored)
    if node.output_key and node.output_key not in node.writes(""):
        yield Finding("output_key", f'{name} ignores "output_key", since it has no result; remove it')


def misplaced(node_type: type[NodeSpec], raw: dict[str, Any], config: dict[str, Any]) -> Iterator[Finding]:
    """Yield a warning for each option that is written beside the node's `data`, and not in it."""
    for option in options_of(node_type):
        if option != "label" and raw.get(option) is not None and option not in config:
            yield Finding(option, f'{node_type.__name__} ignores "{option}", since it is outside "data"; move it there')


def unreadable_names(node_id: str, node: NodeSpec, read_whole: Collection[str]) -> Iterator[Finding]:
    """Yield a warning for each key that the node's options name and no template can spell.

    `read_whole` are the keys that are read all the same, by an option such as `input_key`.
    """
    keys = (key for key in (*node.writes(node_id), *node.round_keys()) if not (key in read_whole or is_readable(key)))
    for key in islice(keys, MAX_PER_NODE):
        if option := _option_with(node, key):
            plain = re.sub(r"\W+", "_", key).strip("_")
            plain = plain if is_readable(plain) else f"the_{plain or 'value'}"
            cause = ', since "-" there is a minus sign' if "-" in key else ""
            yield Finding(option, f'no template can read the name "{key}"{cause}; call it "{plain}"')


def _unknown_keys(model: type[BaseModel], written: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each key that a model lacks, with advice. A null is the same as leaving a key out."""
    if model.model_config.get("extra") == "allow":
        return
    known = options_of(model)
    for key in islice((key for key, value in written.items() if key not in known and value is not None), MAX_PER_NODE):
        yield key, did_you_mean(key, known, cutoff=0.7) or "; remove it"


def _unknown_within(parsed: Any, written: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(parsed, BaseModel) and isinstance(written, dict):
        yield from ((f"{path}.{key[:200]}", advice) for key, advice in _unknown_keys(type(parsed), written))
        for option, attribute in options_of(type(parsed)).items():
            yield from _unknown_within(getattr(parsed, attribute), written.get(option), f"{path}.{option}")
    elif isinstance(parsed, list) and isinstance(written, list):
        for place, (item, source) in enumerate(zip(parsed, written, strict=False)):
            yield from _unknown_within(item, source, f"{path}[{place}]")


def _option_with(node: NodeSpec, key: str) -> str | None:
    """Return the option that names a key of state. There is none if the key is the node's id."""
    for option, attribute in options_of(type(node)).items():
        match getattr(node, attribute):
            case str(value) if value == key and option.endswith("_key"):
                return option
            case dict(values) if key in values:
                return option
            case list(listed) if any(isinstance(each, fields.Field) and each.name == key for each in listed):
                return option
    return None
