"""Add whoever retried, forked or edited an execution to the requesters of the approvals that it has asked for.

This is in `agents` because an Agent node's approvals are found through its run.
"""

from typing import Any

from django.db import migrations
from django.db.models import Q


def add_requesters(apps: Any, schema_editor: Any) -> None:
    Approval, Run = apps.get_model("approvals", "Approval"), apps.get_model("agents", "Run")
    for replay in apps.get_model("flows", "ExecutionRequest").objects.iterator():
        family = apps.get_model("flows", "Execution").objects.filter(root_id=replay.pk).values("pk")
        outcomes = Run.objects.filter(execution_id__in=family).values_list("outcome", flat=True)
        by_agents = [asked["id"] for outcome in outcomes for asked in outcome.get("approvals", ())]
        for approval in Approval.objects.filter(Q(execution__in=family) | Q(pk__in=by_agents)).only("requested_by"):
            others = [name for name in (*replay.earlier, replay.by) if name != approval.requested_by]
            Approval.objects.filter(pk=approval.pk).update(also_requested_by=others)


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0002_requesters"),
        ("flows", "0003_stored_executions"),
        ("agents", "0002_plain_words"),
    ]

    operations = [migrations.RunPython(add_requesters)]
