from django.db import migrations, models

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("flows", "0015_shares"),
    ]

    operations = [
        migrations.AddField(
            model_name="execution",
            name="journal_bytes",
            field=models.BigIntegerField(db_default=0, default=0, help_text="Kept only until it ends, for the rail."),
        ),
        migrations.AlterField(
            model_name="execution",
            name="flow_snapshot",
            field=qadra.core.db.JSONText(
                help_text="Empty in a child that shares its graph. Read it through `snapshots.py`."
            ),
        ),
    ]
