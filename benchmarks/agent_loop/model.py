"""The benchmark's model, in a process of its own. Asked for N calls, it makes one a turn and then answers."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from multiprocessing import get_context
from uuid import uuid4

from tests.standins.base import Reply, Request
from tests.standins.model import INPUT_TOKENS, OUTPUT_TOKENS, ModelServer

INSTRUCTIONS = "Count with the tool, one call at a time."
DESCRIPTION = "Adds one to a number."


def question(calls):
    return f"Count to {calls}"


def answer(calls):
    return f"I counted to {calls}."


class CountingModel(ModelServer):
    """It goes on from the last result that it is sent, so a loop that loses a result gives the wrong answer."""

    def __init__(self):
        super().__init__()
        self.default, self.RequestHandlerClass = _reply, _KeepAlive

    def respond(self, request):
        if (asked := request.json()).get("stream"):
            return super().respond(request)
        return Reply([json.dumps(_whole(_reply(asked))).encode()], headers={"Content-Type": "application/json"})


class _KeepAlive(BaseHTTPRequestHandler):
    """It keeps connections open, as a provider does. The tests' handler would add a new one to every turn."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = self.server.respond(Request(self.command, self.path, {}, self.headers, body))
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in [*reply.body, b""]))

    def log_message(self, *arguments):
        pass


def _reply(asked):
    wanted = next(message for message in asked["messages"] if message["role"] == "user")["content"].split()[-1]
    results = [int(message["content"]) for message in asked["messages"] if message["role"] == "tool"]
    if len(results) < int(wanted):
        return [("add_one", {"n": results[-1] if results else 0})]
    return answer(results[-1])


def _whole(reply):
    """The Chat Completion for a client that does not stream."""
    if isinstance(reply, str):
        message, reason = {"content": reply}, "stop"
    else:
        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in reply]
        calls = [{"id": uuid4().hex, "type": "function", "function": function} for function in functions]
        message, reason = {"content": None, "tool_calls": calls}, "tool_calls"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    return {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": "chat.completion",
        "created": 1,
        "model": "stand-in",
        "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}],
        "usage": {**usage, "total_tokens": sum(usage.values())},
    }


@contextmanager
def serving():
    """The environment that points a client at it."""
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    (process := context.Process(target=_serve, args=(theirs,), daemon=True)).start()
    try:
        yield ours.recv()
    finally:
        process.kill()


def _serve(pipe):
    model = CountingModel()
    pipe.send(model.env)
    model.serve_forever()
