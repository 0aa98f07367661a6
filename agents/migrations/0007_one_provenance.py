"""Drop the columns whose data has been moved. PostgreSQL alters no table in the transaction that changed its rows."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agents", "0006_stored_runs")]

    operations = [
        migrations.RemoveField(model_name="replyexecution", name="owner"),
        migrations.RemoveIndex(model_name="run", name="runs_unfinished"),
        migrations.RemoveField(model_name="run", name="alive_at"),
        migrations.RemoveField(model_name="run", name="is_private"),
        migrations.RemoveField(model_name="run", name="provenance"),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("completed_at", None)), fields=["journal_id"], name="runs_in_progress"
            ),
        ),
    ]
