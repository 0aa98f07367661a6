"""Give the table of provenance the name of the one whose rows it has taken over."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("flows", "0005_provenance")]

    operations = [migrations.AlterModelTable(name="provenance", table="knowledge_retrievals")]
