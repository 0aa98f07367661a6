import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0008_oauth_tokens"),
        ("flows", "0009_stored_answers"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="SearchText",
            fields=[
                (
                    "execution",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="search_text",
                        serialize=False,
                        to="flows.execution",
                    ),
                ),
                ("tenant_id", models.UUIDField()),
                ("created_at", models.DateTimeField(help_text="Its execution's.")),
                ("text", models.TextField()),
            ],
            options={
                "db_table": "flow_search_texts",
            },
        ),
        migrations.AddIndex(
            model_name="execution",
            index=models.Index(
                condition=models.Q(("trigger_id__isnull", False)),
                fields=["trigger_id", "-created_at"],
                name="executions_of_trigger",
            ),
        ),
        migrations.AddIndex(
            model_name="execution",
            index=models.Index(
                condition=models.Q(("failed_items__gt", 0)),
                fields=["tenant", "-created_at"],
                name="executions_failed_items",
            ),
        ),
        migrations.AddIndex(
            model_name="searchtext",
            index=models.Index(fields=["tenant_id", "-created_at"], name="search_texts_of_tenant"),
        ),
    ]
