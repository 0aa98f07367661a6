"""Reading a trial from its journals."""

from typing import Any
from uuid import UUID

from flows.engine import changes, events, journal, snapshots
from flows.graph.rails import TRIAL_STOPPED, WRITE_HELD
from flows.models import Entry, Execution
from flows.services import access
from flows.services.schemas import UsageResponse
from flows.services.trials.schemas import ShownRequest, Trial
from qadra.core.actors import Actor
from qadra.core.errors import Forbidden

MAX_REQUESTS = 50


def trial(actor: Actor, trial_id: UUID) -> Trial:
    row = access.trial(actor, trial_id)
    node_id = snapshots.flow_data(row)["nodes"][0]["id"]
    whole = changes.made_whole(journal.read(row.id, through=row.seq))
    ends = (event for event in whole if isinstance(event, events.NodeCompleted))
    done = next((event for event in ends if event.node_id == node_id), None)
    requests, total = _requests(row)
    if access.withheld(actor, [row], calls=True):
        raise Forbidden("this trial draws on something that you may not read")
    is_stopped = row.error_code in (WRITE_HELD, TRIAL_STOPPED)
    status: Any = "stopped" if is_stopped else row.status if row.completed_at else "running"
    return Trial(
        id=row.id,
        status=status,
        requests=requests,
        more_requests=total - len(requests),
        writes=done.writes if done else {},
        output=done.output if done else None,
        handle=done.handle if done else None,
        note=done.note if done else None,
        error=row.error and row.error.removeprefix(f'node "{node_id}": '),
        error_code=row.error_code,
        can_send=row.error_code == WRITE_HELD,
        usage=UsageResponse.model_validate(row.usage),
    )


def _requests(root: Execution) -> tuple[list[ShownRequest], int]:
    """Return the family's last requests, which include the one that it stopped at, and the number of them all."""
    family = Execution.objects.filter(root_id=root.id).values("pk")
    entries = Entry.objects.filter(execution__in=family, event=events.RequestShown.name)
    latest = list(entries.order_by("-at", "-seq").values_list("execution", "data")[:MAX_REQUESTS])
    shown = [ShownRequest(**data, is_of_child=execution_id != root.id) for execution_id, data in reversed(latest)]
    return shown, entries.count() if len(shown) == MAX_REQUESTS else len(shown)
