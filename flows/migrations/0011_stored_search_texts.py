"""Make stored executions searchable."""

from itertools import islice
from typing import Any

from django.db import migrations

from flows.graph import search_text


def add_texts(apps: Any, schema_editor: Any) -> None:
    Execution, SearchText = apps.get_model("flows", "Execution"), apps.get_model("flows", "SearchText")
    stored = Execution.objects.filter(is_agent_run=False).order_by("created_at")
    ids = iter(list(stored.values_list("pk", flat=True)))
    # An input can be many megabytes, so few are read at a time.
    while batch := list(islice(ids, 50)):
        rows = Execution.objects.filter(pk__in=batch).values_list("pk", "tenant", "created_at", "title", "input")
        texts = [
            SearchText(execution_id=pk, tenant_id=tenant_id, created_at=created_at, text=text)
            for pk, tenant_id, created_at, title, input in rows
            if (text := search_text.of(title, input))
        ]
        SearchText.objects.bulk_create(texts, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("flows", "0010_search")]

    operations = [migrations.RunPython(add_texts, migrations.RunPython.noop)]
