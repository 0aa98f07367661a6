"""The tools that the policy allows a caller, in the form that a model is offered them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from django.utils.text import slugify

from agents.builtin import flow_tool
from agents.tools import policy
from agents.tools.contract import Caller
from flows.services import access
from qadra.core.actors import Actor
from qadra.llm.dialogue import ToolSpec

MAX_TOOLS = 128
"""The most tools that OpenAI accepts in one request."""


@dataclass(frozen=True, kw_only=True)
class ToolsetEntry:
    spec: ToolSpec
    tool: str
    is_risky: bool
    flow: str | None = None
    target_key: str | None = None
    """The argument in which the model names the target."""
    only_target: str | None = None

    def parse_call(self, values: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """Split the values that the model sent into the call's target and its arguments."""
        if self.flow:
            return self.flow, {"input": values}
        target = values.get(self.target_key, self.only_target) if self.target_key else None
        arguments = {key: value for key, value in values.items() if key != self.target_key}
        return None if target is None else str(target)[:200], arguments


def build(caller: Caller) -> dict[str, ToolsetEntry]:
    """Return the caller's tools by the name that the model calls. Each flow is a tool that takes its Start inputs."""
    usable = [allowed for allowed in policy.available(caller) if allowed.targets is None or allowed.targets]
    entries = [_tool_entry(allowed) for allowed in usable if allowed.tool.name != flow_tool.RUN_FLOW.name]
    for allowed in usable:
        if allowed.tool.name == flow_tool.RUN_FLOW.name:
            entries += _flow_entries(caller.actor, allowed)
    toolset: dict[str, ToolsetEntry] = {}
    for entry in entries[:MAX_TOOLS]:
        name = stem = re.sub(r"[^A-Za-z0-9_-]", "_", entry.spec.name)[:60]
        numbers = count(2)
        while name in toolset:
            name = f"{stem}_{next(numbers)}"
        toolset[name] = replace(entry, spec=replace(entry.spec, name=name))
    return toolset


def _tool_entry(allowed: policy.AvailableTool) -> ToolsetEntry:
    tool, schema = allowed.tool, allowed.tool.schema()
    names, key = [target.name for target in allowed.targets or ()], None
    if names:
        declared = schema.get("properties", {})
        key = "qadra_target" if "target" in declared else "target"
        properties = {key: {"type": "string", "enum": names}, **declared}
        schema = schema | {"properties": properties, "required": [key, *schema.get("required", ())]}
    caution = " Calling it only files a request for a person's approval." if tool.risky else ""
    return ToolsetEntry(
        spec=ToolSpec(name=tool.name, description=tool.description + caution, schema=schema),
        tool=tool.name,
        is_risky=tool.risky,
        target_key=key,
        only_target=names[0] if len(names) == 1 else None,
    )


def _flow_entries(actor: Actor, allowed: policy.AvailableTool) -> Iterator[ToolsetEntry]:
    names = [target.name for target in allowed.targets or ()][:MAX_TOOLS]
    for flow in access.flows(actor).filter(name__in=names).order_by("created_at"):
        description = f'Runs the flow "{flow.name}". {flow.description[:900]}'.strip()
        spec = ToolSpec(name=slugify(flow.name) or "flow", description=description, schema=flow_tool.schema(flow))
        yield ToolsetEntry(spec=spec, tool=allowed.tool.name, is_risky=allowed.tool.risky, flow=flow.name)
