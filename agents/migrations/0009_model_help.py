"""Say that an agent's model can be one of a connection."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0008_partial_text"),
    ]

    operations = [
        migrations.AlterField(
            model_name="agent",
            name="model",
            field=models.CharField(
                blank=True, help_text="NAME:MODEL or provider:name. Empty: the default.", max_length=200
            ),
        ),
    ]
