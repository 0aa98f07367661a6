from django.db import migrations

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="also_requested_by",
            field=qadra.core.db.JSONText(
                default=list, help_text="The others who started, retried, forked or edited the work."
            ),
        ),
    ]
