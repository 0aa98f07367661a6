from django.db import migrations

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0013_tool_signers"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="collections",
            field=qadra.core.db.JSONText(
                blank=True,
                db_default=[],
                default=list,
                help_text="The only collections of knowledge that it, or a flow that it starts, may use. Empty: all.",
            ),
        ),
    ]
