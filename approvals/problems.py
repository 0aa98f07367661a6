"""What stands in the way of a request: too few who could decide it, or an action that can no longer run."""

from collections.abc import Sequence
from functools import cached_property
from uuid import UUID

from django.db.models import prefetch_related_objects

from approvals import signers
from approvals.models import Approval, ApprovalStatus
from flows.models import Execution
from flows.services import provenance, visibility
from flows.services.deciders import Addressees, Roster
from qadra.core.actors import Actor

_WITHOUT_NAMES = "Too few members can decide this. Those who may see its contents are told why."
_EXECUTION_COLUMNS = (*visibility.EXECUTION_COLUMNS, "roles", "triggered_by", "status", "error")


class Circumstances:
    """What bears on some approvals now. Each part is read once for all of them, and only if it is needed."""

    def __init__(self, actor: Actor, rows: Sequence[Approval], hidden: set[UUID]) -> None:
        prefetch_related_objects(list(rows), "decisions")
        self.actor, self.rows, self.hidden = actor, rows, hidden
        self._roster = Roster(actor.tenant)

    def problem(self, row: Approval) -> str | None:
        """Return what whoever looks at a pending request should know before anyone decides it."""
        if row.status != ApprovalStatus.PENDING:
            return None
        if why := self.obstacle(row):
            return f"Nothing will run even if this is approved, since {why}. Reject it, and have it requested again."
        if shortfall := self.shortfall(row):
            return shortfall
        if starter := self.departed_starter(row):
            return f"The flow runs as {starter}, who is no longer a member, so a later step that needs them will fail."
        return None

    def shortfall(self, row: Approval) -> str | None:
        """Return why too few members could decide. The reasons give names, which may have come from withheld data."""
        why = self._shortfalls.get(row.id)
        return _WITHOUT_NAMES if why and row.id in self.hidden else why

    def obstacle(self, row: Approval) -> str | None:
        """Return why the action of a request that has not been used cannot run, if that is known without trying."""
        if not row.tool:
            return None
        if starter := self.departed_starter(row):
            return f"it would run as {starter}, who is no longer a member"
        return self._rules.get(row.tool, signers.DEFAULT).unmet_by(row)

    def departed_starter(self, row: Approval) -> str | None:
        """Return the name of the member as whom the waiting flow or agent runs, if they have left."""
        execution = self.executions.get(row.execution_id)
        if execution is None or execution.roles is None or self._roster.name_of(execution.started_by_id):
            return None
        return execution.triggered_by

    @cached_property
    def executions(self) -> dict[UUID | None, Execution]:
        ids = {row.execution_id for row in self.rows if row.execution_id}
        return {row.id: row for row in Execution.objects.filter(pk__in=ids).only(*_EXECUTION_COLUMNS)}

    @cached_property
    def _rules(self) -> dict[str, signers.Signers]:
        return signers.of_tools(self.actor.tenant, {row.tool for row in self.rows if row.tool})

    @cached_property
    def _shortfalls(self) -> dict[UUID, str]:
        pending = [row for row in self.rows if row.status == ApprovalStatus.PENDING]
        read = provenance.by_subject(row.id for row in pending)
        return self._roster.problems({row.id: self._addressees(row, read[row.id]) for row in pending})

    def _addressees(self, row: Approval, sources: set[provenance.Source]) -> Addressees:
        approved_by = [self._roster.name_of(each.user_id) or each.decided_by for each in row.decisions.all()]
        return Addressees(
            role=row.role,
            is_approval=True,
            needed=max(row.approvals - len(approved_by), 0),  # none, if the last has come since the row was read
            assignees=row.assignees,
            not_by=row.not_by or (),
            starter_id=row.requester_id,
            requesters=row.requesters,
            approved_by=approved_by,
            sources=sources,
        )
