import django.db.models.deletion
from django.db import migrations, models

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [("agents", "0004_hide_paths"), ("flows", "0005_provenance")]

    operations = [
        migrations.RenameModel(old_name="PrivateExecution", new_name="ReplyExecution"),
        migrations.CreateModel(
            name="RunKey",
            fields=[
                (
                    "execution",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="flows.execution",
                    ),
                ),
                ("key", models.TextField()),
            ],
            options={"verbose_name": "key of the run", "db_table": "agent_run_keys"},
        ),
        migrations.AddField(
            model_name="agent",
            name="files_and_stops",
            field=models.BooleanField(
                default=False,
                help_text="On: it calls its tools in order, and for a risky one only files a request, which an operator must carry out. Off: it calls them side by side, waits for each approval, and then makes the call itself.",
                verbose_name="file requests without waiting",
            ),
        ),
        migrations.AddField(
            model_name="toolrule",
            name="assistant_files_and_stops",
            field=models.BooleanField(
                default=False, help_text="The assistant only files a request for this tool, and does not wait for it."
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="unscrubbed",
            field=qadra.core.db.JSONText(
                default=dict, help_text="The fields of its run that quote the question, as they really were."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="journal_id",
            field=models.UUIDField(help_text="The execution that runs it. Null if it is older than that.", null=True),
        ),
        migrations.AddField(model_name="run", name="node_id", field=models.TextField(blank=True)),
        migrations.AddField(model_name="run", name="visit", field=models.PositiveIntegerField(default=1)),
        migrations.AddField(model_name="run", name="attempt", field=models.PositiveIntegerField(default=1)),
        migrations.AddField(
            model_name="run",
            name="first_seq",
            field=models.PositiveIntegerField(default=0, help_text="No event of its step comes before this one."),
        ),
        migrations.AlterField(
            model_name="run",
            name="execution_id",
            field=models.UUIDField(help_text="The execution of a flow whose Agent node asked.", null=True),
        ),
        migrations.AlterField(
            model_name="run",
            name="trace",
            field=qadra.core.db.JSONText(
                default=list, help_text="Copied from the journal at its end, so as to outlive the execution."
            ),
        ),
    ]
