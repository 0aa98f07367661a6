from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0005_stored_decisions")]

    operations = [
        migrations.RemoveIndex("approval", "approvals_by_status"),
        migrations.AddIndex(
            "approval", models.Index(fields=["tenant", "recorded_status", "-created_at"], name="approvals_by_status")
        ),
    ]
