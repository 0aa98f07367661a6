"""An agent's write that needs no approval. Nothing else records it, so its call must say that it may have happened."""

from collections.abc import Awaitable, Callable
from copy import copy
from typing import Any

from agents.builtin.context import RunContext
from agents.runs import traces
from agents.tools.contract import OutcomeUnknown
from qadra.core.errors import QadraError


def view_of(context: RunContext) -> RunContext:
    """Return a view of a run whose recorded calls are risky: no crash and no further attempt makes one again."""

    async def call(key: str, work: Callable[[], Awaitable[Any]], **options: Any) -> Any:
        return await context.step.call(key, lambda: _unknown_if_cancelled(work), risky=True, **options)

    view = copy(context)
    view.step = copy(context.step)
    vars(view.step)["call"] = call
    return view


async def _unknown_if_cancelled(work: Callable[[], Awaitable[Any]]) -> Any:
    try:
        return await work()
    except QadraError as error:
        if error.code == traces.CANCELLED:  # the run's next call notices the cancel too, and ends it
            raise OutcomeUnknown("its run was cancelled meanwhile, so its outcome is unknown") from None
        raise
