"""Note on each stored execution the trigger that started it, as far as its firing is still in the log."""

from typing import Any

from django.db import migrations


def name_triggers(apps: Any, schema_editor: Any) -> None:
    Execution, Firing = apps.get_model("flows", "Execution"), apps.get_model("triggers", "Firing")
    for trigger_id, name in apps.get_model("triggers", "Trigger").objects.values_list("pk", "name"):
        started = Firing.objects.filter(trigger=trigger_id, outcome="started").values("execution")
        Execution.objects.filter(root_id__in=started).update(trigger_id=trigger_id, trigger_name=name)
        # A retry's own retries are found in the next round.
        retries = Execution.objects.filter(origin__trigger_id=trigger_id, origin_kind="retry", trigger_id=None)
        while ids := list(retries.values_list("pk", flat=True)[:500]):
            Execution.objects.filter(root_id__in=ids).update(trigger_id=trigger_id, trigger_name=name)


class Migration(migrations.Migration):
    dependencies = [("triggers", "0003_mailboxes_and_replies"), ("flows", "0010_search")]

    operations = [migrations.RunPython(name_triggers, migrations.RunPython.noop)]
