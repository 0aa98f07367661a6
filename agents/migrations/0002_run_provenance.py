from django.db import migrations

import qadra.core.db


class Migration(migrations.Migration):
    """The field is renamed, and its column is not."""

    dependencies = [("agents", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveField("run", "drew_on"),
                migrations.AddField(
                    "run",
                    "provenance",
                    qadra.core.db.JSONText(
                        db_column="drew_on", default=dict, help_text="What a viewer must be allowed to read."
                    ),
                ),
            ]
        )
    ]
