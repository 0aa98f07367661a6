import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0008_oauth_tokens"),
        ("triggers", "0002_saved_at"),
    ]

    operations = [
        migrations.AddField(
            model_name="trigger",
            name="connection",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="core.connection"
            ),
        ),
        migrations.AddField(
            model_name="trigger",
            name="folder",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.AddField(
            model_name="trigger",
            name="poll_seconds",
            field=models.PositiveIntegerField(db_default=30, default=30),
        ),
        migrations.AddField(
            model_name="trigger",
            name="reply_seconds",
            field=models.FloatField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="trigger",
            name="trusted_source",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="trigger",
            name="kind",
            field=models.CharField(
                choices=[("schedule", "schedule"), ("webhook", "webhook"), ("mailbox", "mailbox")], max_length=16
            ),
        ),
        migrations.CreateModel(
            name="Mailbox",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("due", models.DateTimeField(db_index=True, help_text="Null while the trigger is paused.", null=True)),
                ("claims", models.BigIntegerField(default=0)),
                ("problem", models.TextField(blank=True, help_text="Why the last poll failed.")),
                (
                    "numbering",
                    models.CharField(
                        blank=True, help_text="The account and UIDVALIDITY of the UIDs here.", max_length=64
                    ),
                ),
                ("last_uid", models.BigIntegerField(default=0)),
                (
                    "downloads",
                    models.PositiveIntegerField(
                        default=0, help_text="How often the next message has failed to download."
                    ),
                ),
                (
                    "suspect_uid",
                    models.BigIntegerField(default=0, help_text="The end of the last batch that could not be fetched."),
                ),
                (
                    "backlog_uid",
                    models.BigIntegerField(default=0, help_text="The highest UID when this numbering was first seen."),
                ),
                (
                    "since",
                    models.DateTimeField(help_text="A message of the backlog that arrived before this starts nothing."),
                ),
                (
                    "trigger",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="mailbox", to="triggers.trigger"
                    ),
                ),
            ],
            options={
                "db_table": "trigger_mailboxes",
            },
        ),
        migrations.CreateModel(
            name="SeenMessage",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("fingerprint", models.CharField(max_length=64)),
                ("numbering", models.CharField(max_length=64)),
                (
                    "mailbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="seen",
                        to="triggers.mailbox",
                    ),
                ),
            ],
            options={
                "db_table": "trigger_seen_messages",
                "indexes": [models.Index(fields=["mailbox", "fingerprint"], name="seen_by_fingerprint")],
            },
        ),
    ]
