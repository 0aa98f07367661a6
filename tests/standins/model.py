"""A paid model's server. It speaks each provider's protocol, which it tells by the request's path."""

import time

from tests.standins import protocols
from tests.standins.base import Reply, StandIn
from tests.standins.protocols import INPUT_TOKENS, OUTPUT_TOKENS, SIGNATURE, THOUGHT, Ends, Fails

__all__ = ["INPUT_TOKENS", "OUTPUT_TOKENS", "SIGNATURE", "THOUGHT", "Ends", "Fails", "ModelServer"]


class ModelServer(StandIn):
    """It gives `replies` in order, and then what `default` makes of the request's JSON.

    A reply is text, a list of tool calls, each `(name, arguments)`, an `Ends`, a `Fails` or a `Reply`. A request that
    breaks its provider's documented rules for schemas gets that provider's 400.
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
        if (protocol := protocols.of(request.path)) is None:
            return Reply({"error": {"message": "Not found"}}, status=404)
        if broken := next(protocol.broken_rules(request.json()), None):
            return protocol.error(Fails(400, broken))
        reply = self.replies.pop(0) if self.replies else self.default(request.json())
        if isinstance(reply, Reply):
            return reply
        if isinstance(reply, Fails):
            return protocol.error(reply)
        frames = protocol.frames(reply if isinstance(reply, Ends) else Ends(reply))
        return Reply(self._stream(frames), headers={"Content-Type": protocol.content_type})

    def _stream(self, frames):
        for frame in frames:
            time.sleep(self.delay)
            yield frame
