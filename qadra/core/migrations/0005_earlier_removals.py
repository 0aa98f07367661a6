from typing import Any

from django.conf import settings
from django.db import migrations


def add_earlier_removals(apps: Any, schema_editor: Any) -> None:
    """Take the removals that an earlier release made from the audit log, which names each as "USER in TENANT"."""
    users, removals = apps.get_model(settings.AUTH_USER_MODEL).objects, apps.get_model("core", "Removal").objects
    for entry in apps.get_model("core", "AuditEntry").objects.filter(kind="member", action="deleted"):
        if user := users.filter(username=entry.name.rpartition(" in ")[0]).first():
            removals.create(tenant_id=entry.tenant_id, user=user, at=entry.created_at)


class Migration(migrations.Migration):
    dependencies = [("core", "0004_removals")]

    operations = [migrations.RunPython(add_earlier_removals, migrations.RunPython.noop)]
