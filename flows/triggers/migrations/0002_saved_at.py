from django.db import migrations, models
from django.utils import timezone

SAVED_AT = models.DateTimeField(default=timezone.now, help_text="Whoever edits the flow after this is a requester.")


class Migration(migrations.Migration):
    """A stored trigger counts as saved now, so the upgrade bars none of its flow's earlier authors from approving."""

    dependencies = [("triggers", "0001_initial")]
    operations = [migrations.AddField("trigger", "saved_at", SAVED_AT)]
