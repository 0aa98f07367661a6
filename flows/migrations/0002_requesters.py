import django.db.models.deletion
from django.db import migrations, models

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("flows", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ExecutionRequest",
            fields=[
                (
                    "execution",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="flows.execution",
                    ),
                ),
                ("by", models.TextField()),
                ("earlier", qadra.core.db.JSONText(default=list, help_text="The requesters of its origin.")),
                (
                    "began_at",
                    models.DateTimeField(help_text="When the work was first asked for."),
                ),
            ],
            options={
                "db_table": "flow_execution_requests",
            },
        ),
    ]
