import io
import json

import pytest
from django.core.management import call_command

from tests.agents.conftest import BROKEN, COUNT


def run(*arguments):
    call_command("ask", *arguments, stdout=(printed := io.StringIO()), stderr=io.StringIO())
    return printed.getvalue()


def test_it_prints_the_answer_with_its_evidence_or_the_run_as_json(database, model):
    database()
    model.replies = [COUNT, "Three\x1b[2J.", COUNT, "Three."]
    assert run("data", "How many?") == f"Three\ufffd[2J.\n\n{COUNT}\n\npets\n3\n"
    assert json.loads(run("data", "How many?", "--connection", "zoo", "--json"))["rows"] == [[3]]


@pytest.mark.parametrize(("agent", "code"), [("ops", 1), ("oops", 2)])
def test_its_exit_code_tells_a_failed_run_from_bad_input(operator, model, agent, code):
    model.replies = [BROKEN]
    with pytest.raises(SystemExit) as stop:
        run(agent, "Well?")
    assert stop.value.code == code
