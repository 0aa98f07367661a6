"""What a tool is, and what it is given when it runs. A tool never checks who calls it: the policy has."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from knowledge.selection import Selection
from qadra import connections
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import QadraError
from qadra.core.models import Connection
from qadra.core.schemas import StrictRequestModel
from qadra.core.storage import StoredFile
from qadra.llm.completion import ChatMessage


class ToolError(QadraError):
    """The tool, or the service behind it, failed for a reason that the message gives."""

    code = "tool_failed"
    status = 502


class OutcomeUnknown(ToolError):
    """The action was sent, and nothing says whether it happened."""

    code = "outcome_unknown"


class Arguments(StrictRequestModel):
    """The base class of a tool's arguments. Add a field for each argument; with no fields, the tool takes none."""


@dataclass(frozen=True, kw_only=True)
class Caller:
    actor: Actor
    agent: str | None = None
    """The agent that makes the call, or in whose name a node or the API makes it."""
    execution_id: UUID | None = None
    """Set when a flow's node places the call. It then has the flow's authority, and the actor's roles are not asked."""
    root_id: UUID | None = None
    """The root of that execution's family, if the node has it at hand."""
    granted: str | None = None
    """The connection that the node names. Whoever saved the flow could use it, so the actor need not be able to."""
    run_id: UUID | None = None
    """Set for a call in an agent's run. The call's trace then keeps no text that could repeat the question."""

    def holds(self, roles: Sequence[str]) -> bool:
        """Return whether the caller may use something that is limited to these roles. No roles means everyone."""
        return not roles or self.execution_id is not None or self.actor.holds(*roles)

    def reaches(self, connection: Connection | None) -> bool:
        """Check access to a connection. In a flow, whose state operators read, the starter's own roles open none."""
        if connection is None or not connection.roles:
            return True
        return connection.name == self.granted if self.execution_id else connections.may_use(self.actor, connection)


@dataclass(frozen=True, kw_only=True)
class OutsideCaller(Caller):
    """A model outside Qadra that calls for a member. Nothing says what it has read, so it is untrusted."""

    what: str
    """Names it for approvers, as "an MCP client"."""


@dataclass(frozen=True, kw_only=True)
class Grant:
    """What an Agent node's `tools` give its agent. Whoever saved the flow was allowed all of it."""

    targets: Mapping[str, frozenset[str] | None]
    """For each tool of the policy, the only targets that it may act on, or None for any."""
    connections: frozenset[str]
    flows: tuple[str, ...]
    may_ask_people: bool


@dataclass(frozen=True, kw_only=True)
class ChatReply:
    """The reply that a run writes, and what a flow that it starts is told of the conversation."""

    message_id: UUID
    conversation_id: UUID
    question: str
    history: Sequence[ChatMessage]


@dataclass(frozen=True, kw_only=True)
class AgentCaller(Caller):
    """The caller in an agent's run."""

    journal_id: UUID
    """The execution that runs the agent. Only if that is a flow's does the agent have a flow's authority."""
    subject_ids: tuple[UUID, ...]
    """The execution's root, the run, and its parent: each has drawn on what the call reads."""
    current_actor: Callable[[], Actor]
    """Reads the actor's roles as they are now, since a run can last for days."""
    grant: Grant | None = None
    reply: ChatReply | None = None
    selection: Selection = field(default_factory=Selection)
    """The part of the knowledge base that its node or its asker has kept it to."""
    based_on: str | None = None
    """The custom agent whose instructions and collections it has, if its node has given it other tools."""

    def reaches(self, connection: Connection | None) -> bool:
        is_granted = bool(self.grant and connection and connection.name in self.grant.connections)
        return is_granted or super().reaches(connection)


@dataclass(frozen=True, kw_only=True)
class Target:
    """Something that a tool may act on. Callers know only its name."""

    name: str
    value: str = ""
    """What the name stands for, such as a path."""
    connection: Connection | None = None


@dataclass(frozen=True, kw_only=True)
class Allowlist:
    """The `targets` of a tool whose targets the system administrator lists, with `qadra tool allow`."""

    check: Callable[[str], object] = lambda value: None
    """Raises `Invalid` for a value that cannot be a target."""
    connection: str | None = None
    """The kind of connection that each target is reached through, if any."""


@dataclass(frozen=True, kw_only=True)
class ConnectionTargets:
    """The `targets` of a tool that acts on any of the tenant's connections of one kind, which callers give by name."""

    kind: str
    where: Callable[[Connection], bool] = lambda connection: True
    """Says whether a connection of that kind is a target."""

    def __call__(self, caller: Caller) -> list[Target]:
        rows = caller.actor.tenant.connections.filter(kind=self.kind).order_by("name")
        return [Target(name=connection.name, connection=connection) for connection in rows if self.where(connection)]


@dataclass(frozen=True, kw_only=True)
class Call:
    caller: Caller
    target: Target
    """For a tool that takes no target, this has an empty name."""
    arguments: Any
    """An instance of the tool's `arguments` class, or a dictionary that fits its schema."""
    idempotency_key: UUID | None = None
    """Set in a flow or an agent's run. It is the same if the call is made again after a crash or by a retry."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    """The definition of a tool. `risky`, `agents` and `roles` are defaults, which a tenant's admin can change."""

    name: str
    description: str
    run: Callable[[Call], Awaitable[Any]]
    """Runs on the shared event loop, where a timeout or a cancel interrupts it. It returns a JSON value."""
    arguments: type[Arguments] | dict[str, Any] = Arguments
    """An `Arguments` subclass, or a JSON Schema."""
    targets: Allowlist | ConnectionTargets | Callable[[Caller], Sequence[Target]] | None = None
    """What it may act on. A function lists the targets, and may use the database. None: the tool takes no target."""
    risky: bool = True
    """The tool changes things, so each call needs an approval and none is ever repeated."""
    may_be_trusted: bool = False
    """Lets an admin give this risky tool another rule than `always`, or declare it read-only."""
    surely_writes: bool = False
    """Set if this risky tool is known to change things. Otherwise the rule `never` is taken to say that it does not."""
    trusted_source: bool = False
    """Set if its results and errors hold nothing from outside, so that they do not make an execution untrusted."""
    agents: Sequence[str] = ()
    """The built-in agents that may use it. A tenant's own agent may use the tools that its admin gave it."""
    roles: Sequence[str] = (OPERATOR,)
    """The roles that may use the tool. Empty: everyone in the tenant."""
    effect: Callable[[Call], str] | None = None
    """Says what a call would do, and where, for whoever approves it. The same call must give the same words.

    Notices repeat them, so they leave the call's contents to `preview`.
    """
    preview: Callable[[Call], Mapping[str, str]] | None = None
    """Gives a call as a person would read it, as labelled texts, such as a mail's To, Subject and Text."""
    files: Callable[[Call], Mapping[str, Sequence[StoredFile]]] | None = None
    """Gives the files that a call would send, by label. They are shown as downloads after the preview."""
    connection: Connection | None = None
    """The connection that offers the tool. Its roles apply to the tool too."""
    redacted: bool = True
    """Secrets are taken out of its results. Turn it off where a result is data that must stay exact."""
    private: bool = False
    """Set if the result depends on who calls. An approval, which others read, then does not keep the result."""
    seconds: float | None = None
    """The longest that a call may take. By default, `QADRA_TOOL_SECONDS`."""

    def schema(self) -> dict[str, Any]:
        if isinstance(self.arguments, dict):
            return self.arguments
        schema = self.arguments.model_json_schema()
        return {key: value for key, value in schema.items() if key not in ("title", "description")}
