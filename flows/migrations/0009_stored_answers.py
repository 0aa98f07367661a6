"""Note on each stored question who answered it, and which event has the answer."""

from typing import Any

from django.db import migrations

COMMAND_LINE = "command line"


def index_answers(apps: Any, schema_editor: Any) -> None:
    Entry, Question = apps.get_model("flows", "Entry"), apps.get_model("flows", "Question")
    answers = Entry.objects.filter(event="input_received", execution__in=Question.objects.values("execution"))
    for execution_id, seq, data in answers.values_list("execution", "seq", "data").iterator():
        # A retry or a fork has a copy of the event, and the question stays its origin's.
        asked = Question.objects.filter(pk=data["wait_id"], execution=execution_id)
        asked.update(answered_by=data["by"] or COMMAND_LINE, answer_seq=seq)


class Migration(migrations.Migration):
    dependencies = [("flows", "0008_sign_off")]

    operations = [migrations.RunPython(index_answers)]
