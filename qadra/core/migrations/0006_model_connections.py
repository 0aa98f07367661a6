from django.db import migrations, models

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0005_earlier_removals"),
    ]

    operations = [
        migrations.CreateModel(
            name="ModelConnection",
            fields=[],
            options={
                "verbose_name": "model",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("core.connection",),
        ),
        migrations.AddField(
            model_name="connection",
            name="is_trusted",
            field=models.BooleanField(
                default=True, editable=False, help_text="The system administrator chose its origin."
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="options",
            field=qadra.core.db.JSONText(
                editable=False, help_text="The settings of its kind. They hold no secret.", null=True
            ),
        ),
        migrations.AddField(
            model_name="tenant",
            name="default_model",
            field=models.CharField(blank=True, help_text="Empty: QADRA_MODEL.", max_length=300),
        ),
        migrations.AddField(
            model_name="tenant",
            name="fallback_model",
            field=models.CharField(blank=True, help_text="It answers when the default model cannot.", max_length=300),
        ),
        migrations.AlterField(
            model_name="connection",
            name="kind",
            field=models.CharField(
                choices=[
                    ("http", "HTTP"),
                    ("database", "Database"),
                    ("prometheus", "Prometheus"),
                    ("docker", "Docker"),
                    ("kubernetes", "Kubernetes"),
                    ("mcp", "MCP"),
                    ("model", "Model"),
                ],
                max_length=16,
            ),
        ),
    ]
