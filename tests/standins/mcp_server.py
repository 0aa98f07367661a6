"""A real MCP server, made with the official SDK: an issue tracker that wants a bearer token."""

import socket
import threading

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from starlette.datastructures import Headers
from starlette.responses import Response

from tests.services import eventually

TOKEN = "token-of-the-tracker"


class Tracker:
    def __init__(self, path="/mcp", accepts=lambda authorization: authorization == f"Bearer {TOKEN}"):
        self.accepts = accepts
        self.closed, self.server = [], MCPServer("tracker", log_level="WARNING")
        self.keys = []
        self.breaks = []
        """Whether to break the connection of each of the next POSTs, after the reply has begun."""
        self._socket, self._path = socket.create_server(("127.0.0.1", 0)), path
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}{path}"

        @self.server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def find_issue(number: int) -> dict[str, str]:
            """Gives an issue's title."""
            if number != 7:
                raise ToolError(f"no issue {number} is visible to {TOKEN}")
            return {"title": "Checkout is slow"}

        @self.server.tool(structured_output=False)
        def close_issue(number: int):
            """Closes an issue."""
            self.closed.append(number)
            return f"Closed {number}"

    def __enter__(self):
        app = self.server.streamable_http_app(streamable_http_path=self._path)

        async def guarded(scope, receive, send):
            self.keys += [value for name, value in scope.get("headers", ()) if name == b"idempotency-key"]
            if scope.get("method") == "POST" and self.breaks and self.breaks.pop(0):
                headers = [(b"content-type", b"application/json"), (b"content-length", b"100")]
                return await send({"type": "http.response.start", "status": 200, "headers": headers})
            is_known = scope["type"] != "http" or self.accepts(Headers(scope=scope).get("authorization", ""))
            return await (app if is_known else Response(status_code=401))(scope, receive, send)

        self._web = uvicorn.Server(uvicorn.Config(guarded, log_config=None, ws="none"))
        self._thread = threading.Thread(target=self._web.run, args=([self._socket],), daemon=True)
        self._thread.start()
        eventually(lambda: self._web.started)
        return self

    def __exit__(self, *exception):
        self._web.should_exit = True
        self._thread.join()
