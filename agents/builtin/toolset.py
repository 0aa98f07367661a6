"""The tools that a caller is allowed, in the form that a model is offered them. A run records this as it begins."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, Literal

from django.utils.text import slugify
from pydantic import BaseModel, ConfigDict

from agents.builtin import flow_tool, grants
from agents.tools import policy
from agents.tools.contract import AgentCaller, Grant
from flows.models import Flow
from flows.services import access
from qadra.core.errors import NotFound
from qadra.llm.dialogue import ToolSpec

MAX_TOOLS = 128
"""The most tools that OpenAI accepts in one request."""

_REASON = {"type": "string", "description": "Why this call is needed, for the person who must approve it."}
_ASK_PERSON = ToolSpec(
    name=grants.ASK_PERSON,
    description="Asks a person one question, and waits for their answer. Use it for what no other tool can tell you.",
    schema={
        "type": "object",
        "properties": {
            "question": {"type": "string", "description": "With all that they must know in order to answer."},
            "options": {"type": "array", "items": {"type": "string"}, "description": "If they must choose among some."},
        },
        "required": ["question"],
    },
)


class ToolsetEntry(BaseModel):
    """One tool. This is a stored format: a field may be added, with a default, and none may be changed."""

    model_config = ConfigDict(defer_build=True)

    spec: ToolSpec
    tool: str
    kind: Literal["policy", "child", "person"] = "policy"
    is_risky: bool = False
    waits: bool = True
    """Whether the agent waits for an approval of this tool, and then makes the call. If not, it only asks."""
    flow: str | None = None
    target_key: str | None = None
    """The argument in which the model names the target."""
    only_target: str | None = None
    reason_key: str | None = None
    """The argument in which the model says why it wants a risky call."""

    def parse_call(self, values: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """Split the values that the model sent into the call's target and its arguments."""
        arguments = {key: value for key, value in values.items() if key not in (self.target_key, self.reason_key)}
        if self.flow:
            return self.flow, {"input": arguments}
        target = values.get(self.target_key, self.only_target) if self.target_key else None
        return None if target is None else str(target)[:200], arguments

    def is_in(self, grant: Grant) -> bool:
        listed = {
            "policy": self.tool in grant.targets,
            "child": self.flow in grant.flows,
            "person": grant.may_ask_people,
        }
        return listed[self.kind]


def build(caller: AgentCaller, *, waits: bool) -> list[ToolsetEntry]:
    """Return the caller's tools, each under a name of its own. A flow is a tool that takes its Start inputs."""
    usable = [allowed for allowed in policy.available(caller) if allowed.targets is None or allowed.targets]
    entries = list(_granted_entries(caller, caller.grant)) if caller.grant else []
    for allowed in sorted(usable, key=lambda allowed: allowed.tool.name == flow_tool.RUN_FLOW.name):
        for entry in _policy_entries(caller, allowed):
            entry.waits = waits and not (caller.agent == "assistant" and allowed.assistant_files_and_stops)
            entries.append(_with_caution(entry) if entry.is_risky else entry)
    names: set[str] = set()
    for entry in entries[:MAX_TOOLS]:
        name = stem = re.sub(r"[^A-Za-z0-9_-]", "_", entry.spec.name)[:60]
        numbers = count(2)
        while name in names:
            name = f"{stem}_{next(numbers)}"
        names.add(name)
        entry.spec = replace(entry.spec, name=name)
    return entries[:MAX_TOOLS]


def _granted_entries(caller: AgentCaller, grant: Grant) -> Iterator[ToolsetEntry]:
    for problem in grants.missing(caller.actor, grant):
        raise NotFound(problem, code="unknown_tool")
    if grant.may_ask_people:
        yield ToolsetEntry(spec=_ASK_PERSON, tool=grants.ASK_PERSON, kind="person")
    for flow in access.flows(caller.actor).filter(name__in=grant.flows).order_by("name"):
        yield ToolsetEntry(spec=_flow_spec(flow), tool=flow_tool.RUN_FLOW.name, kind="child", flow=flow.name)


def _policy_entries(caller: AgentCaller, allowed: policy.AvailableTool) -> Iterator[ToolsetEntry]:
    tool, names = allowed.tool, [target.name for target in allowed.targets or ()]
    if tool.name == flow_tool.RUN_FLOW.name:
        for flow in access.flows(caller.actor).filter(name__in=names[:MAX_TOOLS]).order_by("created_at"):
            yield ToolsetEntry(spec=_flow_spec(flow), tool=tool.name, is_risky=tool.risky, flow=flow.name)
        return
    spec, key = ToolSpec(name=tool.name, description=tool.description, schema=tool.schema()), None
    if names:
        spec, key = _with_argument(spec, "target", {"type": "string", "enum": names})
    only_target = names[0] if len(names) == 1 else None
    yield ToolsetEntry(spec=spec, tool=tool.name, is_risky=tool.risky, target_key=key, only_target=only_target)


def _flow_spec(flow: Flow) -> ToolSpec:
    description = f'Runs the flow "{flow.name}". {flow.description[:900]}'.strip()
    return ToolSpec(name=slugify(flow.name) or "flow", description=description, schema=flow_tool.schema(flow))


def _with_caution(entry: ToolsetEntry) -> ToolsetEntry:
    """Tell the model what calling a risky tool does. One that waits also asks it for its reason."""
    caution = "Calling it only files a request for a person's approval."
    if entry.waits:
        caution = "Calling it asks a person for approval, and its result says whether it was run."
        entry.spec, entry.reason_key = _with_argument(entry.spec, "reason", _REASON)
    entry.spec = replace(entry.spec, description=f"{entry.spec.description} {caution}")
    return entry


def _with_argument(spec: ToolSpec, name: str, schema: dict[str, Any]) -> tuple[ToolSpec, str]:
    """Return a tool with one more required argument, and its name, which is changed if the tool has such a one."""
    declared = spec.schema.get("properties", {})
    key = f"qadra_{name}" if name in declared else name
    extended = {"properties": {key: schema, **declared}, "required": [key, *spec.schema.get("required", ())]}
    return replace(spec, schema=spec.schema | extended), key
