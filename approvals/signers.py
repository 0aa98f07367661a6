"""Who must approve the calls of a tool, as its rule says."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from uuid import UUID

from approvals.models import Approval
from flows.services import requesters
from flows.services.deciders import Addressees, Roster
from flows.services.provenance import Source
from qadra.core.actors import APPROVER, Actor
from qadra.core.models import Tenant

MAX_APPROVALS = 100


@dataclass(frozen=True)
class Signers:
    role: str = APPROVER
    approvals: int = 1

    def __str__(self) -> str:
        return f"{self.approvals} approval{'s' * (self.approvals > 1)} from the role {self.role}"

    def unmet_by(self, approval: Approval) -> str | None:
        """Return why a request that was made under an earlier rule does not do for this one, or None if it does."""
        if approval.role == self.role and approval.approvals >= self.approvals:
            return None
        return f"the tool's rule has changed, and now asks for {self}"

    def require_enough(self, actor: Actor, *, asked_in: UUID | None, sources: Collection[Source] = ()) -> None:
        """Refuse a request that too few members could decide. Under the default rule it waits for them instead."""
        if self == DEFAULT:
            return
        behind = requesters.of(asked_in).names if asked_in else [actor.recorded_name]
        to = Addressees(role=self.role, is_approval=True, needed=self.approvals, requesters=behind, sources=sources)
        Roster(actor.tenant).require(to)


DEFAULT = Signers()

of_tools: Callable[[Tenant, Collection[str]], dict[str, Signers]]
"""Returns the signers of those of these tools that have a rule. The app that holds the policy sets this."""
