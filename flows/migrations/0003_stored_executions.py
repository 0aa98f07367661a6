"""Name the requesters of stored retries and forks, and close the questions that ended executions left open."""

from typing import Any

from django.db import migrations
from django.utils import timezone

COMMAND_LINE = "command line"


def name_requesters(apps: Any, schema_editor: Any) -> None:
    Execution, Entry, FlowVersion, ExecutionRequest = (
        apps.get_model("flows", name) for name in ("Execution", "Entry", "FlowVersion", "ExecutionRequest")
    )
    replays = Execution.objects.exclude(origin_kind="").select_related("origin").order_by("created_at")
    columns = ("flow_id", "flow_version", "triggered_by", "created_at", "origin__triggered_by", "origin__created_at")
    for replay in replays.only(*columns).iterator():
        derived = Entry.objects.filter(execution=replay, event="flow_derived").order_by("seq")
        askers = [data["by"] or COMMAND_LINE for data in derived.values_list("data", flat=True)]
        first = replay.origin or replay  # the origin may have been pruned
        names, began_at = [first.triggered_by], first.created_at
        if before := ExecutionRequest.objects.filter(pk=replay.origin_id).first():
            names, began_at = [*before.earlier, before.by], before.began_at
        versions = FlowVersion.objects.filter(flow=replay.flow_id, version__lte=replay.flow_version or 0)
        edits = versions.filter(created_at__gt=began_at).exclude(created_by=None)
        names += [*edits.values_list("created_by__username", flat=True), replay.triggered_by, *askers]
        earlier = [name for name in dict.fromkeys(names) if name != names[-1]]
        ExecutionRequest.objects.create(execution=replay, by=names[-1], earlier=earlier, began_at=began_at)


def close_stray_questions(apps: Any, schema_editor: Any) -> None:
    stray = apps.get_model("flows", "Question").objects.filter(closed_at=None, execution__completed_at__isnull=False)
    stray.update(closed_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [("flows", "0002_requesters")]

    operations = [migrations.RunPython(name_requesters), migrations.RunPython(close_stray_questions)]
