from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("flows", "0014_trials")]

    operations = [
        migrations.AddField(model_name="head", name="tenant_id", field=models.UUIDField(null=True)),
        migrations.AddField(
            model_name="head",
            name="flow_id",
            field=models.UUIDField(
                help_text="Its root's. Workers share their places by tenant and by this.", null=True
            ),
        ),
        migrations.RunSQL(
            """UPDATE flow_heads SET (tenant_id, flow_id) = (
                SELECT own.tenant_id, root.flow_id
                FROM flow_executions AS own LEFT JOIN flow_executions AS root ON root.id = own.root_id
                WHERE own.id = flow_heads.execution_id
            )""",
            migrations.RunSQL.noop,
        ),
    ]
