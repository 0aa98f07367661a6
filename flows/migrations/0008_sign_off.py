from django.db import migrations, models

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0008_oauth_tokens"),
        ("flows", "0007_untrusted"),
    ]

    operations = [
        migrations.AddField(
            model_name="execution",
            name="failed_items",
            field=models.PositiveIntegerField(db_default=0, default=0, help_text="Those that a Map went on past."),
        ),
        migrations.AddField(
            model_name="execution",
            name="title",
            field=models.TextField(db_default="", default="", help_text="Made from its input, and withheld with that."),
        ),
        migrations.AddField(
            model_name="execution",
            name="trigger_id",
            field=models.UUIDField(help_text="The trigger that started it, which may have been deleted.", null=True),
        ),
        migrations.AddField(
            model_name="execution",
            name="trigger_name",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="flow",
            name="owners",
            field=qadra.core.db.JSONText(
                blank=True, help_text="The names of those told of its failures. Null: its creator.", null=True
            ),
        ),
        migrations.AddField(
            model_name="flow",
            name="title",
            field=models.TextField(
                blank=True, db_default="", default="", help_text="A template for its executions' titles."
            ),
        ),
        migrations.AddField(
            model_name="question",
            name="answer_seq",
            field=models.PositiveIntegerField(help_text="The event that has its answer, if it got one.", null=True),
        ),
        migrations.AddField(
            model_name="question",
            name="answered_by",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="question",
            name="assignees",
            field=qadra.core.db.JSONText(help_text="Only these may act. Null: any who hold the role.", null=True),
        ),
        migrations.AddField(
            model_name="question",
            name="not_by",
            field=qadra.core.db.JSONText(help_text="These may not act.", null=True),
        ),
        migrations.AddField(
            model_name="question",
            name="prompt_values",
            field=qadra.core.db.JSONText(help_text="As `Ask.prompt_values`.", null=True),
        ),
        migrations.AddField(
            model_name="question",
            name="remind_at",
            field=models.DateTimeField(help_text="When its reminder is due, until that has been made.", null=True),
        ),
        migrations.AddIndex(
            model_name="question",
            index=models.Index(
                condition=models.Q(("closed_at", None), ("remind_at__isnull", False)),
                fields=["remind_at"],
                name="questions_to_remind",
            ),
        ),
        migrations.AddIndex(
            model_name="question",
            index=models.Index(
                condition=models.Q(("answer_seq__isnull", False)),
                fields=["tenant", "answered_by", "-closed_at"],
                name="questions_answered",
            ),
        ),
    ]
