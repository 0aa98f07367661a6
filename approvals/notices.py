from typing import Any

from django.dispatch import receiver

from approvals.models import Approval
from approvals.signals import approval_requested
from flows.notices.outbox import announce


@receiver(approval_requested)
def announce_request(approval: Approval, **_: Any) -> None:
    """One that a flow waits for is announced with the flow's question."""
    if not approval.node_id:
        announce(
            approval.id,
            tenant_id=approval.tenant_id,
            kind="approval",
            title=approval.tool,
            text=f"{approval.effect}\n\n{approval.reason}".strip(),
            role=approval.role,
            expires_at=approval.expires_at,
        )
