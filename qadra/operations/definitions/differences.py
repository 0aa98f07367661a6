"""Saying how two sets of definitions differ."""

from dataclasses import dataclass
from typing import Any, Literal

from flows.services.versions import is_same
from qadra.operations.definitions.format import Content, Definitions

_PARTS = {"triggers": "trigger", "cases": "test"}


@dataclass(frozen=True)
class Change:
    action: Literal["add", "change", "remove", "draft"]
    what: str
    detail: str = ""


def between(before: Definitions, after: Definitions) -> list[Change]:
    old, new = _things(before), _things(after)
    changes = [Change("remove", what) for what in old if what not in new]
    for what, content in new.items():
        if what not in old:
            changes.append(Change("add", what))
        elif keys := _changed_keys(old[what], content):
            changes.append(Change("change", what, ", ".join(keys)))
    return changes


def only_in(present: Definitions, wanted: Definitions) -> list[str]:
    """Return what is present and not wanted. A flow's triggers and tests go without saying."""
    named = _things(wanted)
    flows = {name: content if name in wanted.flows else {} for name, content in present.flows.items()}
    return [what for what in _things(Definitions(flows, present.agents, present.tools)) if what not in named]


def names(flow: Content, part: str) -> list[str]:
    """Return the names of a flow's triggers or cases."""
    return list(_named(flow.get(part)))


def _named(entries: Any) -> dict[str, Content]:
    entries = entries if isinstance(entries, list) else []
    return {str(entry.get("name")).strip(): entry for entry in entries if isinstance(entry, dict)}


def _things(definitions: Definitions) -> dict[str, Content]:
    """Return each thing that is defined, under the words for it."""
    things: dict[str, Content] = {}
    for tool, policy in definitions.tools.items():
        things |= {f'rule of "{tool}"': policy["rule"]} if policy.get("rule") is not None else {}
        things |= {f'target "{name}" of "{tool}"': target for name, target in policy.get("targets", {}).items()}
    things |= {f'agent "{name}"': agent for name, agent in definitions.agents.items()}
    for name, flow in definitions.flows.items():
        things[f'flow "{name}"'] = {key: value for key, value in flow.items() if key not in _PARTS}
        for part, word in _PARTS.items():
            things |= {f'{word} "{own}" of "{name}"': entry for own, entry in _named(flow.get(part)).items()}
    return things


def _changed_keys(old: Content, new: Content) -> list[str]:
    return [key for key in old | new if not is_same(old.get(key), new.get(key))]
