from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("flows", "0003_stored_executions"),
    ]

    operations = [
        migrations.AddField(
            model_name="head",
            name="missing_types",
            field=models.TextField(
                blank=True, default="", help_text="Node types, between spaces, for want of which a worker left it."
            ),
        ),
    ]
