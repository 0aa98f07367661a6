"""Say of stored data what it has no record of: which tools only read, and what may have read something untrusted."""

from typing import Any

from django.db import migrations

_MARK = "INSERT INTO knowledge_retrievals (subject_id, kind, value) SELECT id, 'untrusted', %s FROM {}"
_WHAT = "before Qadra kept a record of it"


def forwards(apps: Any, schema_editor: Any) -> None:
    # To clear "Needs approval" was how an admin declared a tool read-only.
    apps.get_model("agents", "ToolRule").objects.filter(risky=False).update(read_only=True)
    # A run that was asked outside any flow is an execution too. On SQLite, ON CONFLICT needs a WHERE before it.
    for subjects in ("flow_executions WHERE parent_id IS NULL", "conversations WHERE 1 = 1"):
        schema_editor.execute(f"{_MARK.format(subjects)} ON CONFLICT DO NOTHING", [_WHAT])


class Migration(migrations.Migration):
    dependencies = [("agents", "0011_approval_rules"), ("flows", "0007_untrusted")]

    operations = [migrations.RunPython(forwards, migrations.RunPython.noop)]
