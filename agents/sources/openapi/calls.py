"""One call of an operation: how its approver reads it, and sending it."""

import json
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from django.conf import settings

from agents.sources.openapi import replies
from agents.sources.openapi.encoding import Encoder
from agents.sources.openapi.operations import BODY, Operation
from agents.tools.contract import Call, OutcomeUnknown, ToolError
from qadra.connections import http_kind
from qadra.connections.client import ConnectionClient
from qadra.connections.transient import Unreachable
from qadra.core import db, jsonvalues, storage
from qadra.core.errors import Invalid
from qadra.core.models import Connection

if TYPE_CHECKING:
    from qadra.connections.http import Request

MAX_PREVIEWED_FIELDS = 50

_ACCEPT = "application/json, */*;q=0.5"


class ServiceUnreachable(ToolError, Unreachable):
    """The service did not get the request, or did not reply to one that only reads."""


class OperationCall:
    def __init__(self, connection: Connection, operation: Operation, call: Call) -> None:
        self._connection, self._operation, self._call = connection, operation, call
        self._encoder = Encoder(operation, call.arguments, self._find_file)

    def effect(self) -> str:
        self._prepare()  # so that nobody is asked to approve a request that cannot be sent
        where = f'"{self._connection}" ({self._connection.address})'
        path = self._encoder.target().partition("?")[0]
        return f"Send {self._operation.method} {path} to {where}, with exactly these arguments."

    def preview(self) -> dict[str, str]:
        operation = self._operation
        shown = {
            "Operation": operation.summary,
            "Request": f"{operation.method} {self._connection.address.rstrip('/')}{self._encoder.target()}",
            "Headers": "\n".join(f"{name}: {text}" for name, text in self._encoder.headers().items()),
        }
        return {label: text for label, text in shown.items() if text} | self._preview_body()

    async def run(self) -> dict[str, Any]:
        client, request = await db.off_loop(self._prepare)()
        from qadra.connections import http

        said = f'{request.method} {self._operation.path} at "{self._connection}"'
        is_write = not self._operation.is_read_only
        try:
            reply = await client.send(request, max_bytes=settings.QADRA_RAILS.state_bytes)
        except (http.NoReply, jsonvalues.TooLarge) as error:
            if is_write:
                raise OutcomeUnknown(f"{said} may have been carried out, but {error.message}") from None
            raise (ServiceUnreachable if isinstance(error, Unreachable) else ToolError)(f"{said}: {error}") from None
        except http.ConnectFailed as error:
            raise ServiceUnreachable(f"{said}: {error}") from None
        return await db.off_loop(replies.result)(client, reply, said, is_write=is_write)

    def _prepare(self) -> tuple[ConnectionClient, "Request"]:
        from qadra.connections.http import Request  # aiohttp is slow to import

        client, operation = ConnectionClient(self._connection), self._operation
        headers = {"Accept": _ACCEPT} | self._encoder.headers()
        if "Cookie" in headers and "cookie" in map(str.lower, client.credentials.headers):
            raise Invalid(f'the connection "{self._connection}" sets the header Cookie, so a call cannot add a cookie')
        content = self._encoder.content()
        if content:
            headers["Content-Type"] = content[1]
        if not operation.is_read_only:
            headers["Idempotency-Key"] = str(self._call.idempotency_key or uuid4())
        request = Request(
            url=self._encoder.target(),
            method=operation.method,
            headers=headers,
            body=content[0] if content else None,
            # A write goes only where its approver was told, and a redirect could turn it into a GET that succeeds.
            follows_redirects=operation.is_read_only,
        )
        if http_kind.methods_of(request) != {operation.method}:
            raise Invalid(f"an argument tells the service to take this {operation.method} for another method")
        return client, request

    def _preview_body(self) -> dict[str, str]:
        if (body := self._operation.body) is None or BODY not in self._call.arguments:
            return {}
        value = self._call.arguments[BODY]
        if body.format == "raw":
            return {"Body": self._readable_files(value)}
        if not (isinstance(value, dict) and 0 < len(value) <= MAX_PREVIEWED_FIELDS):
            return {"Body": _readable(value)}
        return {
            f"Body: {name}": self._readable_files(inner) if name in body.files else _readable(inner)
            for name, inner in value.items()
        }

    def _readable_files(self, value: Any) -> str:
        if isinstance(value, list):
            return "\n".join(map(self._readable_files, value))
        if isinstance(value, str):
            return value
        file = self._find_file(value)
        return f"The file {file.name} ({file.size:,} bytes)"

    def _find_file(self, reference: Any) -> storage.StoredFile:
        caller = self._call.caller
        return storage.readable(caller.actor, reference, execution_id=caller.execution_id)


def _readable(value: Any) -> str:
    return value if value and isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
