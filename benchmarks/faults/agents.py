"""The agents of a fault run: what their model asks for, the tools that they call, and the logs that both keep."""

import asyncio
import json
import re
import time
from dataclasses import dataclass
from itertools import count

from mcp.server.mcpserver import Context

from tests.standins.base import Reply
from tests.standins.mcp_server import TOKEN, Tracker
from tests.standins.model import INPUT_TOKENS, ModelServer

LOOK_UP, REFUND, ERRAND, ASK_PERSON = "desk__look_up", "desk__refund", "errand", "ask_person"
APPROVE, REJECT, IGNORE = "approve", "reject", "ignore"

SCRIPTS = {
    "orders": [
        [(LOOK_UP, "order")],
        [(LOOK_UP, "customer"), (LOOK_UP, "parcel"), (LOOK_UP, "payment")],
        [(REFUND, APPROVE)],
        [(LOOK_UP, "balance")],
    ],
    "disputes": [[(REFUND, APPROVE), (REFUND, REJECT), (REFUND, IGNORE), (LOOK_UP, "order")]],
    "errands": [[(ERRAND, "child"), (ASK_PERSON, "colour"), (LOOK_UP, "order")], [(REFUND, APPROVE)]],
}
"""The calls of each turn but the last, each a tool and its subject. A refund's subject says what its approver does."""

CUSTOM_AGENT = "clerk"
INSTRUCTIONS = "Look after the customer."
ANSWER = "All done."
REJECTION = "Not this one."
CALL_SECONDS = 0.3
"""How long the model and the tools take, so that faults find calls in flight."""


def question(script, tag):
    return f"Please follow {script} for {tag}"


@dataclass
class Turn:
    """A request that the model was paid for."""

    tag: str
    number: int
    at: float
    reply: int
    """No other reply has this number. It is also the reply's output tokens, which even a sealed journal shows."""
    told: dict
    """The results of earlier calls, by their ids, which begin with the number of the reply that asked for them."""


@dataclass
class ToolCall:
    """A call that reached the MCP server."""

    tag: str
    subject: str
    at: float
    reply: int
    key: str | None


class ScriptedModel(ModelServer):
    """It follows the script that the question names, from wherever the messages have got to."""

    def __init__(self):
        super().__init__()
        self.turns, self._replies = [], count(1)

    def respond(self, request):
        if len(request.body) < int(request.headers["Content-Length"]):  # its sender was killed
            return Reply(status=400)
        messages, reply = request.json()["messages"], next(self._replies)
        script, tag = re.fullmatch(question("(.+)", "(.+)"), messages[1]["content"]).groups()
        taken = sum(message["role"] == "assistant" for message in messages)
        told = {message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"}
        self.turns.append(Turn(tag, taken + 1, time.time(), reply, told))
        calls = [*SCRIPTS[script], []][taken]
        return Reply(_frames(tag, reply, calls), headers={"Content-Type": "text/event-stream"})


def _frames(tag, reply, calls):
    def frame(choices, **more):
        head = {"id": f"chatcmpl-{reply}", "object": "chat.completion.chunk", "created": 1, "model": "stand-in"}
        return f"data: {json.dumps({**head, 'choices': choices, **more})}\n\n".encode()

    functions = [
        {"name": tool, "arguments": json.dumps(_arguments(tool, subject, tag, reply))} for tool, subject in calls
    ]
    wanted = [
        {"index": n, "id": f"{reply}-{n + 1}", "type": "function", "function": f} for n, f in enumerate(functions)
    ]
    delta = {"tool_calls": wanted} if calls else {"content": ANSWER}
    yield frame([{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}])
    time.sleep(CALL_SECONDS)
    yield frame([{"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}])
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": reply}
    yield frame([], usage={**usage, "total_tokens": sum(usage.values())})
    yield b"data: [DONE]\n\n"


def _arguments(tool, subject, tag, reply):
    if tool == ASK_PERSON:
        return {"question": f"Which {subject}?"}
    reason = {"reason": "The customer wants it."} if tool == REFUND else {}
    return {"tag": tag, "subject": subject, "reply": reply, **reason}


class Desk(Tracker):
    """An MCP server that writes down each call as it arrives, and makes no use of idempotency keys."""

    def __init__(self):
        super().__init__()
        self.look_ups, self.refunds = [], []

        async def serve(log, tag, subject, reply, context):
            log.append(ToolCall(tag, subject, time.time(), reply, context.headers.get("idempotency-key")))
            await asyncio.sleep(CALL_SECONDS)
            return f"served {subject}"

        @self.server.tool(structured_output=False)
        async def look_up(tag: str, subject: str, reply: int, context: Context):
            """Reads a record."""
            return await serve(self.look_ups, tag, subject, reply, context)

        @self.server.tool(structured_output=False)
        async def refund(tag: str, subject: str, reply: int, context: Context):
            """Pays money back."""
            return await serve(self.refunds, tag, subject, reply, context)


def install(qadra, desk):
    """Give an installation the desk's tools, and a custom agent that has them."""
    qadra.quick_json(
        "connection", "add", "desk", desk.url, "--kind", "mcp", "--header", f"Authorization: Bearer {TOKEN}"
    )
    qadra.quick_json("tool", "set", LOOK_UP, "--approval", "never")
    fields = {"name": CUSTOM_AGENT, "instructions": INSTRUCTIONS, "tools": [LOOK_UP, REFUND]}
    qadra.run("shell", "-c", f"Agent.objects.create(tenant=Tenant.objects.get(name='default'), **{fields})")
