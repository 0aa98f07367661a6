"""Move the marks of what executions have retrieved to the table that holds all provenance."""

from django.db import migrations

MOVE = "INSERT INTO provenance (subject_id, kind, value) SELECT root_id, 'knowledge', mark FROM knowledge_retrievals"


class Migration(migrations.Migration):
    dependencies = [("knowledge", "0002_search"), ("flows", "0005_provenance")]
    run_before = [("flows", "0006_provenance_table")]

    operations = [migrations.RunSQL(MOVE), migrations.DeleteModel(name="Retrieval")]
