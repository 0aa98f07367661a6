"""The tools that a caller is allowed, in the form that a model is offered them. A run records this as it begins."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, Literal

from django.utils.text import slugify
from pydantic import BaseModel, ConfigDict

from agents.builtin import flow_tool, grants
from agents.tools import outlines, policy
from agents.tools.contract import AgentCaller, Grant
from flows.models import Flow
from flows.services import access
from qadra.core import jsonvalues
from qadra.core.errors import NotFound
from qadra.llm.dialogue import ToolSpec

MAX_TOOLS = 128
"""The most tools that OpenAI accepts in one request."""
MAX_SCHEMA_BYTES = 16_000
MAX_TOTAL_SCHEMA_BYTES = 200_000
"""Schemas are sent with every turn. A model is shown an outline of one that is larger than its share."""
MAX_NAME = 60
"""Providers take 64 characters, which leaves room for a number that makes a name unique."""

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
    renamed: dict[str, str] = {}
    """The arguments that the model knows by another name, by that name."""

    def parse_call(self, values: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """Split the values that the model sent into the call's target and its arguments."""
        own = (key for key in values if key not in (self.target_key, self.reason_key))
        arguments = {self.renamed.get(key, key): values[key] for key in own}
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
    schema_bytes = _schema_limit(usable)
    for allowed in sorted(usable, key=lambda allowed: allowed.tool.name == flow_tool.RUN_FLOW.name):
        for entry in _policy_entries(caller, allowed, schema_bytes):
            entry.waits = waits and not (caller.agent == "assistant" and allowed.assistant_files_and_stops)
            entries.append(_with_caution(entry) if entry.is_risky else entry)
    names: set[str] = set()
    for entry in entries[:MAX_TOOLS]:
        if len(entry.spec.name) > MAX_NAME and not entry.flow:  # its end may be all that tells it from another
            entry.spec = replace(entry.spec, description=f"{entry.tool}: {entry.spec.description}")
        entry.spec = replace(entry.spec, name=_take_name(entry.spec.name, names))
    return entries[:MAX_TOOLS]


def _take_name(wanted: str, taken: set[str]) -> str:
    """Return a name that every provider accepts and that is not yet taken, and add it to those."""
    name = stem = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:MAX_NAME] or "_"
    numbers = count(2)
    while name in taken:
        name = f"{stem}_{next(numbers)}"
    taken.add(name)
    return name


def _schema_limit(usable: list[policy.AvailableTool]) -> int:
    """Return the most bytes for one schema. What the small ones do not need of their shares goes to the others."""
    schemas = (allowed.tool.arguments for allowed in usable[:MAX_TOOLS])
    sizes, room = sorted(jsonvalues.size(each) for each in schemas if isinstance(each, dict)), MAX_TOTAL_SCHEMA_BYTES
    for position, size in enumerate(sizes):
        if (size := min(size, MAX_SCHEMA_BYTES)) > (share := room // (len(sizes) - position)):
            return share
        room -= size
    return MAX_SCHEMA_BYTES


def _granted_entries(caller: AgentCaller, grant: Grant) -> Iterator[ToolsetEntry]:
    for problem in grants.missing(caller.actor, grant):
        raise NotFound(problem, code="unknown_tool")
    if grant.may_ask_people:
        yield ToolsetEntry(spec=_ASK_PERSON, tool=grants.ASK_PERSON, kind="person")
    for flow in access.flows(caller.actor).filter(name__in=grant.flows).order_by("name"):
        yield ToolsetEntry(spec=_flow_spec(flow), tool=flow_tool.RUN_FLOW.name, kind="child", flow=flow.name)


def _policy_entries(caller: AgentCaller, allowed: policy.AvailableTool, schema_bytes: int) -> Iterator[ToolsetEntry]:
    tool, names = allowed.tool, [target.name for target in allowed.targets or ()]
    if tool.name == flow_tool.RUN_FLOW.name:
        for flow in access.flows(caller.actor).filter(name__in=names[:MAX_TOOLS]).order_by("created_at"):
            yield ToolsetEntry(spec=_flow_spec(flow), tool=tool.name, is_risky=tool.risky, flow=flow.name)
        return
    schema = outlines.shorten(tool.arguments, schema_bytes) if isinstance(tool.arguments, dict) else tool.schema()
    schema, renamed = _with_plain_names(schema)
    spec, key = ToolSpec(name=tool.name, description=tool.description, schema=schema), None
    if names:
        spec, key = _with_argument(spec, "target", {"type": "string", "enum": names})
    only_target = names[0] if len(names) == 1 else None
    yield ToolsetEntry(
        spec=spec, tool=tool.name, is_risky=tool.risky, target_key=key, only_target=only_target, renamed=renamed
    )


def _with_plain_names(schema: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Rename the arguments that Anthropic refuses, such as `filter[id]`. Return the schema, and each new name's old."""
    properties = schema.get("properties", {})
    taken = {name for name in properties if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name)}
    if not (refused := [name for name in properties if name not in taken]):
        return schema, {}
    new_names = {name: _take_name(name, taken) for name in refused}
    shown = {new_names.get(name, name): inner for name, inner in properties.items()}
    for old, new in new_names.items():
        if isinstance(inner := shown[new], dict):
            shown[new] = inner | {"description": f"{old}: {inner.get('description', '')}".removesuffix(": ")}
    required = [new_names.get(name, name) for name in schema.get("required", ())]
    return schema | {"properties": shown, "required": required}, {new: old for old, new in new_names.items()}


def _flow_spec(flow: Flow) -> ToolSpec:
    description = f'Runs the flow "{flow.name}". {flow.description[:900]}'.strip()
    return ToolSpec(name=slugify(flow.name) or "flow", description=description, schema=flow_tool.schema(flow))


def _with_caution(entry: ToolsetEntry) -> ToolsetEntry:
    """Tell the model what calling a risky tool does. One that waits also asks it for its reason."""
    caution = "If a call needs a person's approval, calling it only files a request."
    if entry.waits:
        caution = "Calling it may ask a person for approval, and its result says whether it was run."
        entry.spec, entry.reason_key = _with_argument(entry.spec, "reason", _REASON)
    entry.spec = replace(entry.spec, description=f"{entry.spec.description} {caution}")
    return entry


def _with_argument(spec: ToolSpec, name: str, schema: dict[str, Any]) -> tuple[ToolSpec, str]:
    """Return a tool with one more required argument, and its name, which is changed if the tool has such a one."""
    declared = spec.schema.get("properties", {})
    key = f"qadra_{name}" if name in declared else name
    extended = {"properties": {key: schema, **declared}, "required": [key, *spec.schema.get("required", ())]}
    return replace(spec, schema=spec.schema | extended), key
