from django.db import migrations

from flows.engine.failed_items import count_stored


class Migration(migrations.Migration):
    dependencies = [("flows", "0011_stored_search_texts")]

    operations = [migrations.RunPython(count_stored)]
