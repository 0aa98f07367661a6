"""Sending a reply in OpenAI's formats: as one completion, or as a stream of chunks.

A stream holds no text until the answer is final. A model's tokens are not the answer: an agent drops what it said
before a tool call and corrects its citations, and a flow may do anything with them. A chunk cannot be taken back.
"""

import asyncio
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents.openai_api import replies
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
        """Yield the stream's messages, with an empty batch for each second that the work takes, up to `seconds`."""
        yield [self._chunk({"role": "assistant", "content": ""})]
        waiting = asyncio.create_task(streams.until_at_rest(self.started.execution.id, seconds))
        try:
            while not (await asyncio.wait([waiting], timeout=streams.POLL_SECONDS))[0]:
                yield []
            waiting.result()
            last = list(self._ending(await db.off_loop(replies.collect)(self.actor, self.started, self.site)))
        except QadraError as error:
            last = [self._error(error)]
        except Exception:  # the status has been sent, and a stream that only broke off would pass for an empty reply
            with correlation.within(self.ids):
                log.exception("the stream of the execution %s failed", self.started.execution.id)
            last = [self._error(QadraError(errors.INTERNAL, code="internal"))]
        finally:
            waiting.cancel()
        yield last

    def frame(self, message: dict[str, Any]) -> str:
        """Return a message of the stream as the protocol frames it, which is with no name."""
        if message["event"] == AccessEnded.code:
            message = self._error(AccessEnded(message["data"]["message"]))
        return "data: [DONE]\n\n" if message["event"] == "done" else sse.data_frame(message["data"])

    def _ending(self, reply: Reply) -> Iterator[dict[str, Any]]:
        text = reply.text(self.request.stop or ())
        for start in range(0, len(text), CHUNK_CHARACTERS):
            yield self._chunk({"content": text[start : start + CHUNK_CHARACTERS]})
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
