"""What the files of an export hold. A flow's is its usual file, with a few more keys."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StrictBool, StrictInt

from agents.builtin.tool_loop import DEFAULT_MAX_TURNS
from flows.triggers.schemas import NewTrigger
from qadra.core.schemas import RequestModel, StrictRequestModel

Content = dict[str, Any]


@dataclass
class Definitions:
    """The contents of the files, each under the name of what it defines."""

    flows: dict[str, Content] = field(default_factory=dict)
    agents: dict[str, Content] = field(default_factory=dict)
    tools: dict[str, Content] = field(default_factory=dict)


def _usable(triggers: list[NewTrigger]) -> list[NewTrigger]:
    if len({trigger.name for trigger in triggers}) < len(triggers):
        raise ValueError("has two of one name")
    if any(trigger.secret for trigger in triggers):
        raise ValueError("holds a secret; take it out, and give it with `qadra trigger change --secret-stdin`")
    return triggers


class FlowExtras(RequestModel):
    is_active: StrictBool | None = None
    requires_approval: StrictBool | None = None
    triggers: Annotated[list[NewTrigger], AfterValidator(_usable)] = []


class AgentFile(StrictRequestModel):
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    description: str = Field("", max_length=300)
    instructions: str = Field(min_length=1, max_length=50_000)
    model: str = Field("", max_length=200)
    tools: list[str] = []
    collections: list[str] = []
    roles: list[str] = []
    max_turns: StrictInt = Field(DEFAULT_MAX_TURNS, ge=1, le=50)
    files_and_stops: StrictBool = False


class Rule(StrictRequestModel):
    """The arguments of `rules.set_rule`. One that is left out stays as it is."""

    enabled: StrictBool | None = None
    risky: StrictBool | None = None
    approval_when: str | None = None
    approver_role: str | None = None
    approvals: StrictInt | None = None
    read_only: StrictBool | None = None
    trusted_source: StrictBool | None = None
    agents: list[str] | None = None
    roles: list[str] | None = None
    assistant_files_and_stops: StrictBool | None = None


class Target(StrictRequestModel):
    value: str = ""
    connection: str | None = None


class ToolPolicy(StrictRequestModel):
    rule: Rule | None = None
    targets: dict[str, Target] = {}
