from django.db import migrations, models

from qadra.core.db import JSONText

PROVENANCE = JSONText(db_column="drew_on", default=dict, help_text="What a viewer must be allowed to read.")
ERROR = models.TextField(blank=True, help_text="Empty if an agent or a flow made the call: see its run or execution.")
RENAME = [migrations.RemoveField("run", "drew_on"), migrations.AddField("run", "provenance", PROVENANCE)]


class Migration(migrations.Migration):
    """A field is renamed and a help text reworded. No table changes."""

    dependencies = [("agents", "0001_initial")]
    operations = [
        migrations.SeparateDatabaseAndState(state_operations=RENAME),
        migrations.AlterField("toolcall", "error", ERROR),
    ]
