"""Give each request that was decided a record of its one decision."""

from typing import Any

from django.conf import settings
from django.db import migrations


def record_decisions(apps: Any, schema_editor: Any) -> None:
    Approval, Decision = apps.get_model("approvals", "Approval"), apps.get_model("approvals", "Decision")
    user_ids = dict(apps.get_model(settings.AUTH_USER_MODEL).objects.values_list("username", "pk"))
    decided = Approval.objects.exclude(decided_at=None).order_by("decided_at")
    decisions = (
        Decision(
            approval_id=row.pk,
            user_id=user_ids.get(row.decided_by),
            decided_by=row.decided_by,
            decided_at=row.decided_at,
            status="rejected" if row.recorded_status == "rejected" else "approved",
            comment=row.comment,
        )
        for row in decided.only("decided_by", "decided_at", "recorded_status", "comment").iterator()
    )
    Decision.objects.bulk_create(decisions, batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0004_decisions")]

    operations = [migrations.RunPython(record_decisions)]
