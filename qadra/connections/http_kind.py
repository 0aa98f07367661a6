"""The kind `http`: a service that Http nodes call."""

from typing import TYPE_CHECKING

from pydantic import Field

from qadra.connections import kinds
from qadra.core.errors import QadraError

if TYPE_CHECKING:
    from qadra.connections.client import ConnectionClient

MAX_TEST_BYTES = 16_000_000


class HttpOptions(kinds.ConnectionOptions):
    approve_writes: bool = Field(False, description="Every request but a GET, a HEAD or an OPTIONS needs an approval.")


async def test(client: "ConnectionClient") -> str:
    """Send a GET to the connection's URL. Many an API has nothing there, so only some statuses are failures."""
    from qadra.connections.http import Request

    reply = await client.send(Request(url=""), max_bytes=MAX_TEST_BYTES)
    if reply.status in (401, 403, 407) or reply.status >= 500:
        raise QadraError(f"it answered with HTTP {reply.status}: {reply.excerpt()}".rstrip(": "))
    return f"It answered with HTTP {reply.status}."


KIND = kinds.ConnectionKind(
    name=kinds.HTTP,
    label="HTTP",
    example_url="https://crm.example/api/v2",
    options=HttpOptions,
    takes_oauth=True,
    test=test,
    http_refusal=None,
)
