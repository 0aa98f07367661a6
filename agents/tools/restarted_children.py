"""Noticing a write that would be made again because the `retry` of a SubFlow or a Map has started its child anew."""

from uuid import UUID

from flows.engine import events
from flows.engine.call_history import OUTCOME_UNKNOWN
from flows.models import Entry, Execution

REASON = "An earlier attempt of this flow may have made this write. Check the target before you approve."


def earlier_attempt_wrote(execution_id: UUID, root_id: UUID) -> bool:
    """Return whether a child takes the place of one that began a write, which did not surely fail.

    The attempts of one child share a seed, and a write's start is committed before the write is made.
    """
    if execution_id == root_id:
        return False
    seed = Execution.objects.filter(pk=execution_id).values("seed")[:1]
    earlier = Execution.objects.filter(root_id=root_id, seed=seed).exclude(pk=execution_id).values("pk")
    entries = Entry.objects.filter(execution__in=earlier, event__in=(events.CallStarted.name, events.CallFailed.name))
    writes: dict[tuple[UUID, str, str], int] = {}
    for attempt_id, name, data in entries.order_by("execution", "seq").values_list("execution", "event", "data"):
        event, call = events.read(name, data), (attempt_id, data["node_id"], data["key"])
        if isinstance(event, events.CallStarted) and event.risky:
            writes[call] = writes.get(call, 0) + 1
        elif isinstance(event, events.CallFailed) and event.code != OUTCOME_UNKNOWN and writes.get(call):
            writes[call] -= 1
    return any(writes.values())
