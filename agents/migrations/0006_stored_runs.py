"""Move what runs and conversations have read to the table of provenance, and keep agents as they have behaved."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db import migrations
from django.utils import timezone

Source = tuple[str, str]


def move_provenance(apps: Any, schema_editor: Any) -> None:
    Provenance, Message = apps.get_model("flows", "Provenance"), apps.get_model("agents", "Message")
    started = apps.get_model("agents", "ReplyExecution").objects
    with_roles = {str(row.pk) for row in apps.get_model("core", "Connection").objects.only("roles") if row.roles}

    def record(subject_id: Any, sources: Iterable[Source]) -> None:
        rows = [Provenance(subject_id=subject_id, kind=kind, value=value) for kind, value in sources]
        Provenance.objects.bulk_create(rows, ignore_conflicts=True)

    def retrieved_by(execution_ids: Iterable[Any]) -> set[Source]:
        roots = apps.get_model("flows", "Execution").objects.filter(pk__in=execution_ids).values("root_id")
        return set(Provenance.objects.filter(subject_id__in=roots, kind="knowledge").values_list("kind", "value"))

    for row in started.select_related("message").iterator():
        record(row.pk, [("owner", str(row.owner_id or ""))])
        if row.message:
            record(row.message.conversation_id, retrieved_by([row.pk]))

    for run in apps.get_model("agents", "Run").objects.defer("trace").iterator():
        record(run.pk, sources := set(_sources_of(run)))
        data = {(kind, value) for kind, value in sources if kind == "knowledge" or value in with_roles}
        for approval in run.outcome.get("approvals", ()):
            record(approval["id"], data | retrieved_by([value for kind, value in sources if kind == "execution"]))
        if data and run.is_private:
            for conversation_id in Message.objects.filter(run=run).values_list("conversation", flat=True):
                record(conversation_id, data)


def _sources_of(run: Any) -> Iterator[Source]:
    yield from (("knowledge", mark) for mark in run.provenance.get("knowledge", ()))
    yield from (("connection", id) for id in run.provenance.get("connections", ()))
    yield from (("execution", str(id)) for id in (*run.provenance.get("executions", ()), run.execution_id) if id)
    if run.is_private:
        yield "owner", str(run.asked_by_id or "")


def close_lost_runs(apps: Any, schema_editor: Any) -> None:
    """A run from before cannot be resumed, since its question was only in the memory of its process."""
    error = "the process that ran it stopped; ask again"
    unfinished = apps.get_model("agents", "Run").objects.filter(completed_at=None)
    unfinished.update(status="failed", error=error, error_code="lost", completed_at=timezone.now())


def keep_filing_requests(apps: Any, schema_editor: Any) -> None:
    apps.get_model("agents", "Agent").objects.update(files_and_stops=True)
    rules = apps.get_model("agents", "ToolRule").objects
    of_assistant = [rule.pk for rule in rules.filter(risky=True) if "assistant" in rule.agents]
    rules.filter(pk__in=of_assistant).update(assistant_files_and_stops=True)


class Migration(migrations.Migration):
    dependencies = [("agents", "0005_runs_in_journals"), ("flows", "0006_provenance_table")]

    operations = [
        migrations.RunPython(move_provenance),
        migrations.RunPython(close_lost_runs),
        migrations.RunPython(keep_filing_requests),
    ]
