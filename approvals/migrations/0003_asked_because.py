from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0002_requesters"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="asked_because",
            field=models.TextField(
                blank=True,
                db_default="",
                default="",
                help_text="The tool's rule, and what untrusted things had been read.",
            ),
        ),
    ]
