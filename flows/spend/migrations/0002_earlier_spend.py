"""Bring the spend of stored executions and runs into the ledger. They do not say which model they called."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC
from itertools import groupby
from operator import attrgetter
from typing import Any
from uuid import uuid4

from django.db import migrations
from django.db.models import Exists, OuterRef, Q

USAGE = ("input_tokens", "output_tokens", "known_cost_usd", "unpriced_calls")
KEY = ("tenant_id", "day", "flow_ids", "flow_name", "user_id", "member")

Charge = tuple[tuple[Any, ...], dict[str, Any]]


def fill_ledger(apps: Any, schema_editor: Any) -> None:
    DailyTotal, totals = apps.get_model("spend", "DailyTotal"), defaultdict[Any, Counter[str]](Counter)
    usernames = dict(apps.get_model("auth", "User").objects.values_list("pk", "username"))
    for charges in (_of_executions(apps), _of_runs(apps)):
        for (tenant_id, at, flow_ids, name, user_id, triggered_by), usage in charges:
            if usage["input_tokens"] or usage["output_tokens"] or usage["unpriced_calls"]:
                member = usernames.get(user_id, triggered_by)
                totals[tenant_id, at.astimezone(UTC).date(), flow_ids, name, user_id, member].update(usage)
    rows = (DailyTotal(digest=uuid4(), **dict(zip(KEY, key, strict=True)), **usage) for key, usage in totals.items())
    DailyTotal.objects.bulk_create(rows, batch_size=500)


def _spending(apps: Any) -> Any:
    has_spent = Q(input_tokens__gt=0) | Q(output_tokens__gt=0) | Q(unpriced_calls__gt=0)
    return apps.get_model("flows", "Execution").objects.filter(has_spent)


def _of_executions(apps: Any) -> Iterator[Charge]:
    columns = ("id", "tenant_id", "root_id", "parent_id", "flow_id", "flow_name", "started_by_id", "triggered_by")
    rows = _spending(apps).order_by("root_id").values_list(*columns, "created_at", *USAGE, named=True)
    for _, family in groupby(rows.iterator(), attrgetter("root_id")):
        yield from _of_family(family)


def _of_family(family: Iterable[Any]) -> Iterator[Charge]:
    """Yield what each execution used itself. Its columns hold its children's usage too."""
    by_id = {row.id: row for row in family}
    own = {row.id: Counter({name: getattr(row, name) for name in USAGE}) for row in by_id.values()}
    for row in by_id.values():
        if row.parent_id in own:
            own[row.parent_id].subtract({name: getattr(row, name) for name in USAGE})
    for row in by_id.values():
        line = [row]
        while line[0].parent_id in by_id:
            line.insert(0, by_id[line[0].parent_id])
        saved = [each for each in line if each.flow_id]
        flow_ids, name = " ".join(str(each.flow_id) for each in saved), (saved[-1] if saved else line[0]).flow_name
        usage = {name: max(round(amount, 12), 0) for name, amount in own[row.id].items()}
        yield (row.tenant_id, row.created_at, flow_ids, name, row.started_by_id, row.triggered_by), usage


def _of_runs(apps: Any) -> Iterator[Charge]:
    """Yield the usage of runs that no execution holds, since they are older than that or it has been deleted."""
    executions = apps.get_model("flows", "Execution").objects
    is_held = [Exists(executions.filter(pk=OuterRef(column))) for column in ("journal_id", "execution_id")]
    runs = apps.get_model("agents", "Run").objects.filter(~is_held[0], ~is_held[1], parent=None)
    # An execution that was deleted with its flow still counts in its parent, which has the same request id.
    parents = set(_spending(apps).filter(parent=None).values_list("request_id", flat=True)) - {""}
    for run in runs.defer("outcome", "trace").iterator():
        if not (run.execution_id and run.request_id in parents):
            key = (run.tenant_id, run.created_at, "", f"Agent {run.agent}", run.asked_by_id, run.triggered_by)
            yield key, {name: run.usage.get(name, 0) for name in USAGE}


class Migration(migrations.Migration):
    dependencies = [("spend", "0001_initial"), ("agents", "0007_one_provenance")]

    operations = [migrations.RunPython(fill_ledger, migrations.RunPython.noop)]
