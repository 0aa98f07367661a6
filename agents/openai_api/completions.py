"""Sending a reply in OpenAI's formats: as one completion, or as a stream of chunks."""

import logging
import time
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from agents.openai_api import replies
from agents.openai_api.relay import TokenRelay
from agents.openai_api.replies import Reply
from agents.openai_api.schemas import CompletionRequest
from agents.openai_api.starting import Started
from flows.services import streams
from qadra.core import correlation, db
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.web.accounts.recheck import AccessEnded, Batches
from qadra.web.api import errors, sse

log = logging.getLogger(__name__)

CHUNK_CHARACTERS = 2_000
"""The most text in one chunk, since some clients limit the length of a line."""


@dataclass(frozen=True, kw_only=True)
class Completion:
    """One request whose work has started."""

    actor: Actor
    request: CompletionRequest
    started: Started
    site: str
    ids: correlation.RequestIds
    """The request's ids, which are no longer the current ones by the time that its stream is sent."""

    def whole(self) -> dict[str, Any]:
        """Return the completion as it now stands."""
        reply = replies.collect(self.actor, self.started, self.site)
        message = {"role": "assistant", "content": reply.text(self.request.stop or ()), "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
        return self._head("chat.completion") | {"choices": [choice], "usage": _usage(reply)} | self._extension(reply)

    async def batches(self, seconds: float) -> Batches:
        """Yield the stream's messages, with an empty batch for each idle second, for up to `seconds` of work."""
        execution, deadline = self.started.execution, time.monotonic() + seconds
        try:
            relay = TokenRelay(execution, self.request.stop or ())
            async with aclosing(streams.follow(self.actor, execution)) as followed:
                first = await anext(followed)
                self.started.drive()  # only now, so that no token is missed
                yield [self._chunk({"role": "assistant", "content": ""}), *self._content(relay.read(first))]
                async for batch in followed:
                    yield list(self._content(relay.read(batch)))
                    if time.monotonic() > deadline:
                        break
            reply = await db.off_loop(replies.collect)(self.actor, self.started, self.site)
            last = [*self._content(relay.text.finish(reply.text(self.request.stop or ()))), *self._ending(reply)]
        except QadraError as error:
            last = [self._error(error)]
        except Exception:  # the status has been sent, and a stream that only broke off would pass for an empty reply
            with correlation.within(self.ids):
                log.exception("the stream of the execution %s failed", execution.id)
            last = [self._error(QadraError(errors.INTERNAL, code="internal"))]
        yield last

    def frame(self, message: dict[str, Any]) -> str:
        """Return a message of the stream as the protocol frames it, which is with no name."""
        if message["event"] == AccessEnded.code:
            message = self._error(AccessEnded(message["data"]["message"]))
        return "data: [DONE]\n\n" if message["event"] == "done" else sse.data_frame(message["data"])

    def _content(self, text: str) -> Iterator[dict[str, Any]]:
        for start in range(0, len(text), CHUNK_CHARACTERS):
            yield self._chunk({"content": text[start : start + CHUNK_CHARACTERS]})

    def _ending(self, reply: Reply) -> Iterator[dict[str, Any]]:
        yield self._chunk({}, "stop", **self._extension(reply))
        if self._includes_usage:
            yield self._chunk({}, choices=[], usage=_usage(reply))
        yield {"event": "done"}

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None, **fields: Any) -> dict[str, Any]:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        usage = {"usage": None} if self._includes_usage else {}
        return {"event": "chunk", "data": self._head("chat.completion.chunk") | {"choices": [choice]} | usage | fields}

    def _error(self, error: QadraError) -> dict[str, Any]:
        with correlation.within(self.ids):
            return {
                "event": "error",
                "data": errors.openai_body(error.status, error.code, error.message, error.details),
            }

    def _head(self, kind: str) -> dict[str, Any]:
        execution = self.started.execution
        created = int(execution.created_at.timestamp())
        return {"id": f"chatcmpl-{execution.id}", "object": kind, "created": created, "model": self.request.model}

    def _extension(self, reply: Reply) -> dict[str, Any]:
        """Return the field by which a program tells an answer from a notice that the work goes on."""
        execution_id = str(self.started.execution.id)
        return {"qadra": {"status": reply.status.value, "execution_id": execution_id, "link": reply.link}}

    @property
    def _includes_usage(self) -> bool:
        return bool(self.request.stream_options and self.request.stream_options.include_usage)


def _usage(reply: Reply) -> dict[str, int]:
    read, written = sum(each.input_tokens for each in reply.usages), sum(each.output_tokens for each in reply.usages)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
