"""A paid model's server. It speaks OpenAI's Chat Completions, as Ollama also does, and Anthropic's Messages."""

import json
import re
import time
from uuid import uuid4

from tests.standins.base import Reply, StandIn

INPUT_TOKENS, OUTPUT_TOKENS = 11, 7
THOUGHT, SIGNATURE = "A tool will tell me…", "EqQBCkYIBRgCKkD+c2lnbmVk/w=="


class ModelServer(StandIn):
    """It gives `replies` in order, and then what `default` makes of the request's JSON.

    A reply is text, a `Reply`, or a list of tool calls, each `(name, arguments)`. Messages thinks before tool calls.
    """

    def __init__(self):
        super().__init__()
        self.replies, self.default, self.delay = [], lambda asked: "A reply from the model.", 0
        self.env = {
            "QADRA_MODEL": "openai-chat:stand-in",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "none",
            "OLLAMA_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "none",
        }

    def respond(self, request):
        reply = self.replies.pop(0) if self.replies else self.default(request.json())
        if isinstance(reply, Reply):
            return reply
        frames = _messages(reply) if request.path.endswith("/messages") else _completion(reply)
        return Reply(self._stream(frames), headers={"Content-Type": "text/event-stream"})

    def _stream(self, frames):
        for frame in frames:
            time.sleep(self.delay)
            yield f"{frame}\n\n".encode()


def _words(text):
    return re.findall(r"\s*\S+\s*", text)


def _completion(reply):
    def chunk(choices, **more):
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "stand-in"}
        return f"data: {json.dumps({**head, 'choices': choices, **more})}"

    if isinstance(reply, str):
        deltas, reason = [{"content": word} for word in _words(reply)], "stop"
    else:
        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in reply]
        calls = [{"index": n, "id": uuid4().hex, "type": "function", "function": f} for n, f in enumerate(functions)]
        deltas, reason = [{"tool_calls": calls}], "tool_calls"
    for delta in ({"role": "assistant", "content": ""}, *deltas):
        yield chunk([{"index": 0, "delta": delta, "finish_reason": None}])
    yield chunk([{"index": 0, "delta": {}, "finish_reason": reason}])
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    yield chunk([], usage={**usage, "total_tokens": sum(usage.values())})
    yield "data: [DONE]"


def _messages(reply):
    def event(kind, **data):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}"

    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "stand-in", "content": []}
    yield event("message_start", message={**message, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}})
    for index, (block, deltas) in enumerate(_blocks(reply)):
        yield event("content_block_start", index=index, content_block=block)
        yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield event("content_block_stop", index=index)
    reason = "end_turn" if isinstance(reply, str) else "tool_use"
    yield event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": OUTPUT_TOKENS})
    yield event("message_stop")


def _blocks(reply):
    if isinstance(reply, str):
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in _words(reply)]
        return
    thought = [{"type": "thinking_delta", "thinking": THOUGHT}, {"type": "signature_delta", "signature": SIGNATURE}]
    yield {"type": "thinking", "thinking": "", "signature": ""}, thought
    for name, arguments in reply:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": {}}
        yield block, [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]
