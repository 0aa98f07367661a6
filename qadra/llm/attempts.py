"""Getting an answer although a server is busy or down: the fallback model, and short waits."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from qadra.core.errors import QadraError
from qadra.llm.completion import Listener
from qadra.llm.resolution import ResolvedModel

log = logging.getLogger(__name__)

T = TypeVar("T")

BACKOFF_SECONDS = (1, 2, 4)
"""The wait before each retry, unless the server asks for a longer one."""
MAX_WAIT_SECONDS = 60
"""A call fails at once if its server asks for a longer wait. A node's `retry` waits that long, holding nothing."""
SECONDS_TO_BEGIN = 90
"""How long a default model may send nothing before the fallback is asked, which then has most of a step's time."""


class ModelUnavailable(QadraError):
    """A model failed for a reason that is not in the request, so another model may answer it."""


class ModelBusy(ModelUnavailable):
    """A model's server turned a request away, and may take it later."""

    code = "model_busy"


async def first_answer(
    models: Sequence[ResolvedModel], call: Callable[[ResolvedModel], Awaitable[T]], listener: Listener, *, retries: bool
) -> T:
    """Call each model in turn until one answers. With `retries`, then wait for the busy one that is ready first."""
    failures: dict[ResolvedModel, QadraError] = {}
    untried, backoffs = list(models), iter(BACKOFF_SECONDS if retries else ())
    while untried:
        model = untried.pop(0)
        try:
            answer = await _begun_within(SECONDS_TO_BEGIN if untried else None, model, call, listener)
        except QadraError as error:
            # Whatever stops the fallback, a busy default is still worth its wait.
            if listener.has_streamed or (model == models[0] and not isinstance(error, ModelUnavailable)):
                raise
            failures[model] = error
        else:
            if model != models[0]:
                log.warning("the fallback %s answered in place of %s", model.name, models[0].name)
                listener.note(f"the fallback {model.name} answered, as {failures[models[0]].message}")
            return answer
        waits = {
            each: _seconds_until(error.retry_at) for each, error in failures.items() if isinstance(error, ModelBusy)
        }
        if waits and not untried and min(waits.values()) <= MAX_WAIT_SECONDS and (backoff := next(backoffs, None)):
            untried = [soonest := min(waits, key=waits.__getitem__)]
            await asyncio.sleep(max(waits[soonest], backoff) + random.uniform(0, backoff / 4))
    first, *later = failures.values()
    message = "; and of the fallback, ".join(error.message for error in (first, *later))
    retry_at = max(filter(None, (error.retry_at for error in failures.values())), default=None)
    raise ModelUnavailable(message, code=first.code, details=first.details, retry_at=retry_at)


async def _begun_within(
    seconds: float | None, model: ResolvedModel, call: Callable[[ResolvedModel], Awaitable[T]], listener: Listener
) -> T:
    try:
        async with asyncio.timeout(seconds) as limit:
            listener.limit_to_begin = limit
            return await call(model)
    except TimeoutError:
        if not limit.expired():
            raise
        raise ModelUnavailable(f"the model {model.name} sent nothing for {seconds:g} s") from None


def _seconds_until(moment: datetime | None) -> float:
    return (moment - datetime.now(UTC)).total_seconds() if moment else 0
