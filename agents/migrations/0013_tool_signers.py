from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0012_stored_rules"),
    ]

    operations = [
        migrations.AddField(
            model_name="toolrule",
            name="approvals",
            field=models.PositiveSmallIntegerField(db_default=1, default=1, help_text="How many of them must."),
        ),
        migrations.AddField(
            model_name="toolrule",
            name="approver_role",
            field=models.TextField(db_default="approver", default="approver", help_text="Who must approve a call."),
        ),
    ]
