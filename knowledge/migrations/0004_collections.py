"""Collections, which start as `default` for all that is stored, metadata, and the confinement of executions."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import qadra.core.db


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0008_oauth_tokens"),
        ("flows", "0012_stored_failed_items"),
        ("knowledge", "0003_provenance"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Confinement",
            fields=[
                (
                    "execution",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="flows.execution",
                    ),
                ),
                ("selection", qadra.core.db.JSONText()),
            ],
            options={
                "db_table": "knowledge_confinements",
            },
        ),
        migrations.CreateModel(
            name="MetadataEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=32)),
            ],
            options={
                "db_table": "knowledge_metadata",
            },
        ),
        migrations.RemoveConstraint(
            model_name="audience",
            name="audience_once_per_tenant",
        ),
        migrations.RemoveConstraint(
            model_name="document",
            name="source_once_per_tenant",
        ),
        migrations.AddField(
            model_name="audience",
            name="collection",
            field=models.CharField(blank=True, default="default", max_length=64),
        ),
        migrations.AddField(
            model_name="document",
            name="collection",
            field=models.CharField(default="default", help_text="The same as its audience's.", max_length=64),
        ),
        migrations.AddField(
            model_name="document",
            name="metadata",
            field=qadra.core.db.JSONText(blank=True, default=dict),
        ),
        migrations.AddConstraint(
            model_name="audience",
            constraint=models.UniqueConstraint(
                fields=("tenant", "collection", "digest"), name="audience_once_per_collection"
            ),
        ),
        migrations.AddConstraint(
            model_name="document",
            constraint=models.UniqueConstraint(
                fields=("tenant", "source", "collection"), name="source_once_per_collection"
            ),
        ),
        migrations.AddField(
            model_name="metadataentry",
            name="document",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="knowledge.document"
            ),
        ),
        migrations.AddIndex(
            model_name="metadataentry",
            index=models.Index(fields=["digest", "document"], name="documents_by_metadata"),
        ),
    ]
