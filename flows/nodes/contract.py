"""What a node is given when it runs, and what it may give back. A node never touches the journal."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, ClassVar, Literal, Protocol
from uuid import UUID, uuid5

from flows.graph.fields import Field
from flows.graph.spec import Finding, Handle, NodeSpec
from flows.graph.templates import Scope
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.core.models import Member, Tenant
from qadra.llm.usage import Usage

OWN_PACKAGES = ("flows.", "agents.", "approvals.", "knowledge.")
"""The node types of these say for themselves what they read and write."""


class NodeError(QadraError):
    """An attempt failed, for a reason that the message gives. The node's `retry` and `error` handle apply."""

    code = "node_failed"


class Fatal(NodeError):
    """Fails the execution, whatever the node's `retry` and `error` handle say."""


class CallError(NodeError):
    """A recorded call failed. The error is made from the journal, so it is the same when the call replays."""

    key: str = ""


@dataclass(frozen=True, kw_only=True)
class Done:
    writes: Mapping[str, Any] = field(default_factory=dict)
    handle: Handle = None
    note: str | None = None
    """Something that whoever reads the execution should know."""


@dataclass(frozen=True, kw_only=True)
class Finish:
    """The result of an End node."""

    output: Mapping[str, Any]
    stop: bool


@dataclass(frozen=True, kw_only=True)
class Round:
    """The result of a Loop's step. It closes the previous round, and starts another if it has `writes` for one."""

    writes: Mapping[str, Any] | None
    items: list[Any] | None = None
    """The Loop's items. Only its first step gives them."""
    collected: Sequence[Any] = ()


@dataclass(frozen=True, kw_only=True)
class Sleep:
    until: datetime


@dataclass(frozen=True, kw_only=True)
class Ask:
    """Wait for a person. `resume` is then given their answer, or None if it expired."""

    prompt: str
    prompt_values: Sequence[tuple[int, int]] | None = None
    """If set, the prompt is Markdown but for these slices of it, which were filled in and stay text."""
    fields: Sequence[Field] = ()
    role: str | None = None
    assignees: Sequence[str] | None = None
    """If set, only those with these user names may act, and only if they could have without this."""
    not_by: Sequence[str] = ()
    """The user names of those who may not act."""
    deciders: int | None = None
    """If set, the step fails at once unless this many members could act. Otherwise it waits for them to be added."""
    remind_at: datetime | None = None
    expires_at: datetime | None = None
    kind: Literal["input", "approval", "budget"] = "input"
    """Only `input` takes an answer from the API. The app that asks another kind settles it, by its own rules."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Values to show beside the prompt."""
    on_open: Callable[[UUID], object] | None = None
    """A callback that is given the `wait_id`, in the transaction that opens the question."""


@dataclass(frozen=True, kw_only=True)
class Spawn:
    """Run the node's `inner_flow` once for each item. `resume` is then given the outputs, in order."""

    items: list[Any]
    reads: frozenset[str] = frozenset()
    """The keys of state that `child_input` needs."""
    concurrency: int = 1
    tolerate_failure: bool = False
    count_paused: bool = True
    """Whether a child that waits for a person keeps its place within `concurrency`."""
    keeps_errors: bool = False
    """Whether the outputs that `resume` is given also say why items failed."""


@dataclass(frozen=True, kw_only=True)
class Child:
    """Run a saved flow as a recorded call, whose result is `{execution_id, status, output, error}`."""

    flow: str
    input: Mapping[str, Any]
    on_start: Callable[[UUID], object] | None = None
    """A callback that is given the child's id, in the transaction that makes it."""


class ImplicitInput(dict[str, Any]):
    """An input that no author wrote out. A flow that declares its inputs takes only the declared keys from it."""


NodeResult = Done | Finish | Round | Sleep | Ask | Spawn


@dataclass(frozen=True, kw_only=True)
class LoopState:
    """The state of a Loop between two rounds."""

    items: list[Any] | None
    rounds: int
    stale: frozenset[str]
    """The result keys of body nodes that did not run in the last round."""
    ended: bool
    """Whether an End was reached in the last round."""


@dataclass(frozen=True, kw_only=True)
class ExecutionContext:
    """The execution that a step belongs to."""

    execution_id: UUID
    root_id: UUID
    """The id of the execution at the top of its family, which is its own if it is no child."""
    tenant_id: UUID
    user_id: int | None
    roles: Sequence[str] | None
    seed: UUID
    is_agent_run: bool = False
    """Whether the execution only runs an agent that was asked outside any flow."""

    def actor(self) -> Actor:
        """Return the actor who started the execution, with the roles that they had then and still hold."""
        if self.roles is None:
            return Actor.system(Tenant.objects.get(pk=self.tenant_id))
        members = Member.objects.filter(tenant=self.tenant_id, user=self.user_id, user__is_active=True)
        if (member := members.select_related("tenant", "user").first()) is None:
            raise NodeError("whoever started the execution is no longer a member of its tenant")
        actor = Actor.of(member)
        return replace(actor, roles=actor.roles.intersection(self.roles))


@dataclass(frozen=True, kw_only=True)
class CallRequest:
    """The arguments of `Step.call`."""

    key: str
    work: Callable[[], Any]
    request: Any
    about: Mapping[str, Any]
    summarise: Callable[[Any], Any] | None
    risky: bool
    depends_on: Sequence[str]


class Recorder(Protocol):
    """What the engine gives a step's coroutine, to record its calls."""

    async def call(self, call: CallRequest) -> Any: ...

    def replays(self, key: str) -> bool: ...

    def on_commit(self, effect: Callable[[], object]) -> None: ...

    def elapsed(self) -> float: ...


usage_of_call: ContextVar[list[Usage] | None] = ContextVar("usage_of_call", default=None)
"""Set within a recorded call's work, so that what it uses is committed with its result."""
notes_of_call: ContextVar[list[str]] = ContextVar("notes_of_call")
"""Set likewise, for what viewers should know about how the work went."""


@dataclass(kw_only=True)
class Step:
    """One attempt of one visit to a node."""

    run: ExecutionContext
    """The same as `context`. Node types in other packages use this name, so it stays."""
    node_id: str
    visit: int
    attempt: int = 1
    scope: Scope
    """State as templates see it. Read it, and never change it."""
    result_key: str | None
    connected: frozenset[Handle]
    """The node's handles that have an outgoing edge."""
    loop: LoopState | None = None
    wait_id: UUID | None = None
    """In `resume` after an `Ask`, the question's id."""
    usage: Usage = Usage()  # noqa: RUF009 - frozen
    stream: Callable[[str], None] = lambda text: None
    """Call this from a coroutine to show text to the execution's viewers. The text is not stored."""
    _recorder: Recorder | None = None

    @property
    def context(self) -> ExecutionContext:
        return self.run

    @property
    def idempotency_key(self) -> UUID:
        """A key that is the same for every attempt of this visit, across crashes and a retry of the execution too."""
        return step_key(self.context.seed, self.node_id, self.visit)

    def done(self, result: Any, *, handle: Handle = None, note: str | None = None) -> Done:
        """Return a `Done` that writes `result` under the node's output key."""
        return Done(writes={self.result_key: result} if self.result_key else {}, handle=handle, note=note)

    def count(self, usage: Usage) -> None:
        if (of_call := usage_of_call.get()) is None:
            self.usage += usage
        else:
            of_call.append(usage)

    async def call(
        self,
        key: str,
        work: Callable[[], Any],
        *,
        request: Any = None,
        about: Mapping[str, Any] | None = None,
        summarise: Callable[[Any], Any] | None = None,
        risky: bool = False,
        depends_on: Sequence[str] = (),
    ) -> Any:
        """Make a recorded call: run `work` once, and return its JSON result when that has been committed.

        After a crash, a pause or a failure the coroutine runs again from the top, and each call that has ended gives
        its result or its error at once. `work` may return an `Ask` or a `Sleep`, and the call then waits.
        """
        options = {"request": request, "about": about or {}, "summarise": summarise, "depends_on": depends_on}
        return await self._require_recorder().call(CallRequest(key=key, work=work, risky=risky, **options))

    def replays(self, key: str) -> bool:
        """In a coroutine, return whether the call with this key has ended already, so that its work will not be run."""
        return self._require_recorder().replays(key)

    def idempotency_key_for(self, key: str) -> UUID:
        """Return the idempotency key of one recorded call. It is the same whenever that call is made again."""
        return uuid5(self.idempotency_key, f"call/{key}")

    def on_commit(self, effect: Callable[[], object]) -> None:
        """From a coroutine, run `effect` in the engine's next transaction. Each replay runs it again."""
        self._require_recorder().on_commit(effect)

    def elapsed(self) -> float:
        """In a coroutine, return the seconds that this attempt has worked, over all its runs and without its pauses."""
        return self._require_recorder().elapsed()

    def _require_recorder(self) -> Recorder:
        if self._recorder is None:
            raise TypeError("only the coroutine that a node returns can make recorded calls")
        return self._recorder


def step_key(seed: UUID, node_id: str, visit: int) -> UUID:
    return uuid5(seed, f"{node_id}/{visit}")


class Node(NodeSpec):
    self_contained: ClassVar[bool] = False
    """Whether the node uses only its config and state: no network, model or database. A flow test runs such a node for
    real, and gives any other its recorded result. A subclass does not inherit this."""

    replays_calls: ClassVar[bool] = False
    """Whether the node reaches outside only within recorded calls. A flow test then runs it on their results."""

    changes_things: ClassVar[bool | None] = None
    """Whether a step may change something outside its execution. An unpublished graph of a flow that requires approval
    cannot run such a step. Unless it says, another package's node is taken to, if it is not `self_contained`."""

    connection_kinds: ClassVar[Sequence[str]] = ()
    """The kinds of connection that the node can use. With none, `connect` allows those that an Http node may use."""

    def connection_refusal(self, name: str, kind: str) -> str | None:
        if self.connection_kinds and kind not in self.connection_kinds:
            return f'the connection "{name}" is of the kind {kind}, not {" or ".join(self.connection_kinds)}'
        return None

    def may_change_things(self) -> bool:
        if self.changes_things is not None:
            return self.changes_things
        return not (type(self).__module__.startswith(OWN_PACKAGES) or vars(type(self)).get("self_contained"))

    def reaches_outside(self) -> bool:
        return not vars(type(self)).get("self_contained") or isinstance(self.inner_flow(), str)

    def missing_references(self, actor: Actor) -> Iterable[str]:
        """Return what the node names that the tenant lacks, other than a connection or its `inner_flow`."""
        return ()

    def tenant_warnings(self, actor: Actor) -> Iterable[Finding]:
        """Return what `missing_references` would, or any other misfit with the tenant, each with its option."""
        return ()

    def run(self, step: Step) -> NodeResult | Awaitable[NodeResult]:
        """Do the node's work.

        It is called on the driver's thread, where it may compute and use the database. What waits on the network
        goes in a coroutine that it returns: that runs on the shared loop, where a timeout or a cancel interrupts it.
        """
        raise NotImplementedError

    def resume(self, step: Step, reply: Any) -> NodeResult | Awaitable[NodeResult]:
        """Go on after a `Sleep`, an `Ask` or a `Spawn`. If it returns another, it is called again after that one."""
        return Done()

    def child_input(self, step: Step, item: Any, index: int) -> Any:
        """Return the input of the child execution for one item of a `Spawn`."""
        return item
