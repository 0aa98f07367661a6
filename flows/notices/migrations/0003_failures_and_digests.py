import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import flows.notices.models
import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0008_oauth_tokens"),
        ("notices", "0002_hook_format"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="notice",
            name="notices_new",
        ),
        migrations.AddField(
            model_name="delivery",
            name="digest",
            field=models.ForeignKey(
                help_text="The delivery whose message carries it.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="gathered",
                to="notices.delivery",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="planned_at",
            field=models.DateTimeField(help_text="When a message of a series was first due.", null=True),
        ),
        migrations.AddField(
            model_name="delivery",
            name="series",
            field=models.TextField(
                blank=True, db_default="", default="", help_text="The messages that it counts among."
            ),
        ),
        migrations.AddField(
            model_name="hook",
            name="on",
            field=qadra.core.db.JSONText(default=flows.notices.models.default_topics, verbose_name="told when"),
        ),
        migrations.AddField(
            model_name="notice",
            name="about_id",
            field=models.UUIDField(
                help_text="A reminder's question, or the execution or trigger that failed.", null=True
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="event",
            field=models.CharField(
                choices=[("waiting", "Waiting"), ("reminder", "Reminder"), ("failure", "Failure")],
                db_default="waiting",
                default="waiting",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="flow_id",
            field=models.UUIDField(help_text="The flow that failed, which may have been deleted.", null=True),
        ),
        migrations.AddField(
            model_name="notice",
            name="summary",
            field=models.TextField(blank=True, db_default="", default="", help_text="Of a failure. It quotes no data."),
        ),
        migrations.AlterField(
            model_name="notice",
            name="kind",
            field=models.CharField(help_text="That of the inbox's item, or a `FailureKind`.", max_length=16),
        ),
        migrations.AlterField(
            model_name="notice",
            name="text",
            field=models.TextField(help_text="Only for those who can act, or who may read a trigger's log."),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("planned_at__isnull", False)),
                fields=["series", "planned_at"],
                name="deliveries_in_series",
            ),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(
                condition=models.Q(("is_addressed", False)), fields=["event", "created_at"], name="notices_new"
            ),
        ),
    ]
