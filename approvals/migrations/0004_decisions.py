import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0003_asked_because"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="approvals",
            field=models.PositiveSmallIntegerField(db_default=1, default=1, help_text="How many people must approve."),
        ),
        migrations.AddField(
            model_name="approval",
            name="assignees",
            field=qadra.core.db.JSONText(help_text="Only these may act. Null: any who hold the role.", null=True),
        ),
        migrations.AddField(
            model_name="approval",
            name="not_by",
            field=qadra.core.db.JSONText(help_text="These may not act.", null=True),
        ),
        migrations.AlterField(
            model_name="approval",
            name="decided_by",
            field=models.TextField(blank=True, help_text="Whose decision settled it."),
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("decided_by", models.TextField()),
                ("decided_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("consumed", "Consumed"),
                        ],
                        help_text="Approved or rejected.",
                        max_length=16,
                    ),
                ),
                ("comment", models.TextField(blank=True)),
                (
                    "approval",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="decisions",
                        to="approvals.approval",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "approval_decisions",
                "ordering": ["id"],
                "indexes": [models.Index(fields=["user", "-decided_at"], name="decisions_of_user")],
                "constraints": [models.UniqueConstraint(fields=("approval", "decided_by"), name="one_decision_each")],
            },
        ),
    ]
