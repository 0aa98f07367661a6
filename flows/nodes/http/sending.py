"""Sending an Http node's request: directly, or through the tool policy if its connection's writes need approval."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol
from uuid import UUID

from flows.nodes import connecting
from flows.nodes.contract import Ask, CallError, Done, Node, Step
from flows.nodes.errors import Final
from flows.nodes.http import replies, uploads
from flows.nodes.http.requests import RequestValues
from qadra import connections
from qadra.connections import http_kind, turns
from qadra.connections.client import ConnectionClient
from qadra.core import db, jsonvalues, storage
from qadra.core.models import Connection, Tenant

if TYPE_CHECKING:
    from qadra.connections.http import Request

Result = dict[str, Any]
"""A reply as `ReplyReader.result_of` gives it, with the `url` that it came from."""

SINGLE = "request"
"""The key of the recorded call of a request that has no pages."""
_UNKNOWN = "outcome_unknown"


@dataclass(frozen=True)
class Write:
    """A request that goes through the tool policy."""

    step: Step
    connection: str
    values: RequestValues
    key: str
    """The key of its recorded call."""
    id: UUID
    """Its idempotency key."""


class WritePolicy(Protocol):
    async def submit(self, write: Write) -> Ask | Result:
        """Send a write if its rule lets it go, or else return the question that asks for its approval."""

    async def send_approved(self, write: Write, approval_id: UUID) -> Result:
        """Send the write that an approval is for, unless it has been sent."""

    async def may_ask_again(self, write: Write) -> bool:
        """Return whether a person has retried or forked the execution, and so wants it to go on."""

    async def ask_again(self, write: Write) -> Ask:
        """Return the question that asks, whatever the rule, to repeat a write whose outcome is unknown."""


_policies: list[WritePolicy] = []


def register(policy: WritePolicy) -> None:
    """Give Http nodes the tool policy, which is in an app that this one cannot import."""
    _policies[:] = [policy]


class Sender:
    """Sends the requests of one step."""

    def __init__(self, node: Node, step: Step) -> None:
        self._node, self._step, self._connection = node, step, node.connection_name()
        self._client: ConnectionClient | connecting.PublicClient | None = None
        self._target = ""
        """What the list of calls shows of the first request, and of each page after it."""
        import_module("qadra.connections.http")  # which is slow the first time, so it is not left to the shared loop

    def single(self, values: RequestValues) -> Awaitable[Done]:
        """Return the coroutine of a step that sends one request. This uses the database."""
        step, request = self._step, values.request(self._step.idempotency_key)
        if not (is_governed := self._governing(request) is not None):
            self._connect()

        async def send() -> Done:
            # An admin may have lifted the need for approvals since one was rejected, or used.
            if is_governed or step.replays(SINGLE):
                result = await self.recorded(SINGLE, values, step.idempotency_key, name="request")
            else:
                result = await self._directly(values, request)
            shown = replies.shown(result) | {"body": jsonvalues.Cleaned(result["body"])}
            return step.done(shown, note=replies.note_on(result, values))

        return send()

    async def recorded(
        self,
        key: str,
        values: RequestValues,
        idempotency_key: UUID,
        *,
        name: str,
        check: Callable[[Result], Awaitable[object]] | None = None,
    ) -> Result:
        """Send a request as a recorded call. If `check` refuses the result, the next attempt sends it again.

        Only the work of a call uses the database, so a flow test can run this on recorded results.
        """
        step, request = self._step, values.request(idempotency_key)
        write, is_write = Write(step, self._connection or "", values, key, idempotency_key), http_kind.is_write(request)
        governing, was_made = partial(db.off_loop(self._governing), request), step.replays(key)

        async def checked(sending: Awaitable[Any]) -> Any:
            if not isinstance(result := await sending, Ask) and check:
                await check(result)
            return result

        async def send() -> Ask | Result:
            if is_write and await governing():
                return await _policies[0].submit(write)
            if self._client is None:
                await db.off_loop(self._connect)()
            return await self._directly(values, request)

        self._target = self._target or f"{values.method} {values.url.partition('?')[0][:200]}".strip()
        about = {"name": name, "target": self._target}
        call = partial(step.call, about=about, summarise=replies.summary)
        if governed := await governing() if is_write and not was_made else None:
            await turns.wait(governed)  # before the start, or a crash would leave every write in the queue unknown
        # Where a rule lets a write go with no approval, only the journal can keep a crash from repeating it.
        risky = is_write and (was_made or governed is not None)
        try:
            with turns.holding(governed):
                result = await call(key, lambda: checked(send()), request=values.model_dump(), risky=risky)
        except CallError as error:
            key = f"{key}/again"
            if not (error.code == _UNKNOWN and (step.replays(key) or await _policies[0].may_ask_again(write))):
                raise
            result = await call(key, partial(_policies[0].ask_again, write))
        if "wait_id" not in result:
            return result
        _require_approved(result["answer"], values.method)
        use = partial(_policies[0].send_approved, write, UUID(result["wait_id"]))
        return await call(f"{key}/approved", lambda: checked(use()), depends_on=[key])

    def _governing(self, request: "Request") -> Connection | None:
        """Return the node's connection, if this request to it must pass the tool policy."""
        if not (self._connection and http_kind.is_write(request)):
            return None
        connection = connections.named(self._step.context.tenant_id, self._connection)
        return connection if http_kind.approves_writes(connection) else None

    def _connect(self) -> None:
        self._client = connecting.client_for(self._node, self._step, self._connection)

    async def _directly(self, values: RequestValues, request: "Request") -> Result:
        assert self._client
        reader = replies.ReplyReader(values, self._step.scope.rails, self._keep)
        if values.sends_files:
            request = await db.off_loop(self._with_files)(values, request)
        try:
            reply = await self._client.send(replace(request, may_resend=True), max_bytes=reader.max_bytes)
        except jsonvalues.TooLarge:
            if reader.max_bytes == reader.rails.state_bytes:
                raise reader.rails.exceeded("state_bytes", "the reply") from None
            raise Final(f"the reply is larger than {reader.max_bytes:,} bytes (QADRA_MAX_FILE_BYTES)") from None
        credentials = self._client.credentials if isinstance(self._client, ConnectionClient) else None
        return await reader.result_of(reply, credentials)

    def _with_files(self, values: RequestValues, request: "Request") -> "Request":
        context = self._step.context
        return uploads.with_files(request, values, uploads.find(values, context.actor(), context.execution_id))

    def _keep(self, name: str, content: bytes) -> storage.StoredFile:
        context = self._step.context
        return storage.store_for_execution(Tenant.objects.get(pk=context.tenant_id), context.root_id, name, content)


def _require_approved(decision: dict[str, Any] | None, method: str) -> None:
    status = decision["status"] if decision else "expired"
    if decision and status == "rejected":
        why = f": {decision['comment']}" if decision["comment"] else ""
        raise Final(f"the {method} was rejected by {decision['decided_by']}{why}", code="approval_rejected")
    if status != "approved":
        raise Final(f"the {method} was not sent, as its approval expired", code="approval_expired")
