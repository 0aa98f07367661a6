"""Which flows and which member a model call is counted under."""

import json
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from django.contrib.auth.models import User

from qadra.core import db
from qadra.core.actors import COMMAND_LINE
from qadra.llm.metering import Spender

_EXECUTION = (
    "SELECT flow_id, flow_name, lineage, coalesce(username, triggered_by) FROM flow_executions AS execution "
    "LEFT JOIN auth_user ON auth_user.id = started_by_id WHERE execution.id = %s"
)


@dataclass(frozen=True, kw_only=True)
class Account:
    flow_ids: tuple[str, ...] = ()
    """The saved flows of the execution and its ancestors, from the root down. The budget of each applies."""
    flow_name: str = ""
    """The name of the last of those, or else of the root execution: a file's flow, or an agent."""
    member: str


def of(spender: Spender) -> Account:
    if spender.execution_id and (account := _of_execution(spender.execution_id)):
        return account
    username = User.objects.filter(pk=spender.user_id or 0).values_list("username", flat=True).first()
    return Account(member=username or COMMAND_LINE)


@lru_cache(maxsize=4096)
def _of_execution(execution_id: UUID) -> Account | None:
    """Return an execution's account, which never changes, or None if the execution has been deleted."""
    for flow_id, flow_name, lineage, member in db.sql(_EXECUTION, execution_id):
        ancestors = json.loads(lineage)
        parent = _of_execution(UUID(ancestors[-1][0])) if ancestors else None
        if flow_id is None:  # an inline graph is a part of the flow that holds it
            return parent or Account(flow_name=flow_name, member=member)
        flow_ids = (*(parent.flow_ids if parent else ()), str(UUID(str(flow_id))))
        return Account(flow_ids=flow_ids, flow_name=flow_name, member=member)
    return None
