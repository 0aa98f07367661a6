import django.db.models.deletion
from django.db import migrations, models

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0009_model_help"),
        ("core", "0007_connection_kinds"),
    ]

    operations = [
        migrations.CreateModel(
            name="OpenApiDocument",
            fields=[
                (
                    "connection",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="core.connection",
                    ),
                ),
                ("address", models.TextField(help_text="The connection's, when it was last saved.")),
                ("title", models.TextField(blank=True)),
                (
                    "base_path",
                    models.TextField(
                        blank=True, help_text="The path that it puts before each operation's. Only a hint."
                    ),
                ),
                ("problems", qadra.core.db.JSONText(default=list, help_text="What was left out, and why.")),
            ],
            options={
                "db_table": "openapi_documents",
            },
        ),
        migrations.CreateModel(
            name="OpenApiOperation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(help_text="Its tool's.", max_length=200)),
                ("digest", models.CharField(help_text="Of its definition and its schema.", max_length=64)),
                ("definition", qadra.core.db.JSONText(help_text="How its arguments become a request.")),
                ("outline", qadra.core.db.JSONText(help_text="Its schema, shortened for lists.")),
                (
                    "schema",
                    qadra.core.db.JSONText(
                        help_text="Of its arguments. Null: the outline is the whole of it.", null=True
                    ),
                ),
                (
                    "document",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="operations",
                        to="agents.openapidocument",
                    ),
                ),
            ],
            options={
                "db_table": "openapi_operations",
                "constraints": [
                    models.UniqueConstraint(fields=("document", "name"), name="operation_once_per_document")
                ],
            },
        ),
    ]
