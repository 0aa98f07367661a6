import io
import json

import pytest
from django.core.management import call_command

from tests.agents.conftest import BROKEN, COUNT, told
from tests.graphs import line, node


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


def test_it_runs_the_flows_that_the_agent_starts(operator, own, model):
    own("run_flow")
    operator.save(line(node("Wait", seconds=0.1), output={"tea": "ready"}), name="brew")
    model.replies = [[("brew", {})], "It is ready."]
    assert len(json.loads(run("helper", "Tea?", "--json"))["executions"]) == 1
    assert '"tea":"ready"' in told(model)
