from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0010_openapi"),
    ]

    operations = [
        migrations.AddField(
            model_name="toolrule",
            name="approval_when",
            field=models.TextField(
                blank=True,
                db_default="",
                default="",
                help_text="An expression that says which calls need approval.",
            ),
        ),
        migrations.AddField(
            model_name="toolrule",
            name="read_only",
            field=models.BooleanField(
                db_default=False, default=False, help_text="An admin says that the tool changes nothing."
            ),
        ),
        migrations.AddField(
            model_name="toolrule",
            name="trusted_source",
            field=models.BooleanField(
                db_default=False, default=False, help_text="What it gives does not make an execution untrusted."
            ),
        ),
    ]
