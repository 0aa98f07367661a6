"""Keep the text that had streamed when a reply fails or is stopped."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0007_one_provenance"),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="partial",
            field=models.TextField(
                blank=True,
                db_default="",
                default="",
                help_text="The text that had streamed, if the reply is unfinished.",
            ),
        ),
    ]
