from django.db import migrations

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="connection",
            name="plain",
            field=qadra.core.db.JSONText(
                editable=False, help_text="The parts that are not secret. Null: nobody has said yet.", null=True
            ),
        ),
    ]
