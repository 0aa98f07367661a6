from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("flows", "0004_missing_types"),
    ]

    operations = [
        migrations.CreateModel(
            name="Provenance",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "subject_id", "kind", "value", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "subject_id",
                    models.UUIDField(help_text="An execution, a run, a conversation, or what an agent asked people."),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("knowledge", "The mark of a passage or a fact"),
                            ("connection", "The id of a connection"),
                            ("execution", "The id of an execution"),
                            ("owner", "The id of the one user whom it is for"),
                            (
                                "in_input",
                                "The kind and value of a source that a model may have put into an execution's input",
                            ),
                        ],
                        max_length=16,
                    ),
                ),
                ("value", models.CharField(max_length=64)),
            ],
            options={
                "db_table": "provenance",
            },
        ),
        migrations.AddField(
            model_name="execution",
            name="is_agent_run",
            field=models.BooleanField(default=False, help_text="It runs an agent that was asked outside any flow."),
        ),
    ]
