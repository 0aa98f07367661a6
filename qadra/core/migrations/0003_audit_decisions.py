from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_connection_plain"),
    ]

    operations = [
        migrations.AlterField(
            model_name="auditentry",
            name="action",
            field=models.CharField(
                choices=[
                    ("added", "added"),
                    ("changed", "changed"),
                    ("deleted", "deleted"),
                    ("approved", "approved"),
                    ("rejected", "rejected"),
                ],
                max_length=16,
            ),
        ),
    ]
