import json

import pytest

from tests.agents.conftest import BROKEN, COUNT, ask, steps, told


def test_it_returns_the_sql_the_rows_and_a_summary_without_tool_calling(user, database, model):
    database()
    model.replies = [COUNT, "There are 3 pets."]
    run = ask(user, "data")
    assert (run["status"], run["answer"], run["connection"]) == ("completed", "There are 3 pets.", "zoo")
    assert (run["sql"], run["columns"], run["rows"]) == (COUNT, ["pets"], [[3]])
    assert "CREATE TABLE" in told(model, 0)
    assert "[3]" in told(model, 1)
    assert not any("tools" in request.json() for request in model.requests)
    assert run["usage"]["total_tokens"] == 36
    assert user.get(f"/runs/{run['id']}") == run
    assert user.get(f"/runs/{run['id']}/eval")["passed"]


def test_it_finds_the_query_however_the_model_wraps_it(user, database, model):
    database()
    for reply in (
        f"```sql\n{COUNT}\n```",
        f"Here you are:\r\n```SQL\r\n{COUNT}\r\n```\r\nIt counts them.",
        f"```sql {COUNT}```",
        f"```\n{COUNT}",
        f"<think>SELECT 1, perhaps?</think>{COUNT}",
        f"The query is:\n{COUNT}",
        json.dumps({"sql": COUNT}),
    ):
        model.replies = [reply]
        assert ask(user, "data")["sql"] == COUNT, reply


def test_a_refusal_and_an_error_are_fed_back_and_the_data_is_unchanged(user, database, model):
    before = (path := database()).read_bytes()
    model.replies = ["DELETE FROM pets", "SELECT age FROM pets", COUNT]
    run = ask(user, "data")
    assert run["rows"] == [[3]]
    assert [status for name, status in steps(run) if name == "query"] == ["failed", "failed", "completed"]
    assert "DELETE FROM pets" in told(model, 2)
    assert "no such column: age" in told(model, 2)
    assert path.read_bytes() == before
    evaluation = user.get(f"/runs/{run['id']}/eval")
    assert (evaluation["passed"], evaluation["missing_steps"], len(evaluation["errors"])) == (False, [], 2)


def test_it_gives_up_after_the_most_attempts(user, database, model, settings):
    database()
    settings.QADRA_AGENT_MAX_ATTEMPTS = 2
    model.default = lambda asked: "SELECT age FROM pets"
    run = ask(user, "data")
    assert (run["status"], run["error_code"], len(model.requests)) == ("failed", "attempts_exhausted", 2)
    assert "no such column" in run["error"]
    assert user.get(f"/runs/{run['id']}/eval")["missing_steps"] == ["query", "summarise"]


def test_it_may_say_that_it_cannot_answer(user, database, model):
    database()
    model.replies = ["CANNOT_ANSWER: no table holds the weather."]
    run = ask(user, "data", "Will it rain?")
    assert (run["status"], run["answered"], run["sql"]) == ("completed", False, None)
    assert run["answer"].endswith("no table holds the weather.")


def test_the_rows_are_kept_when_the_summary_fails(user, database, model):
    database()
    model.replies = [COUNT, BROKEN]
    run = ask(user, "data")
    assert (run["status"], run["rows"]) == ("failed", [[3]])
    assert "503" in run["error"]


def test_the_demo_is_the_default_only_for_a_tenant_with_no_database(user, database, model):
    model.default = lambda asked: "SELECT 1"
    assert ask(user, "data")["connection"] == "demo"
    database("payroll", roles=["finance"])
    assert ask(user, "data")["error"] == "there is no database that you may ask about"
    database("farm"), database("zoo")
    assert ask(user, "data")["error"].endswith("one of: farm, zoo")
    assert ask(user, "data", connection="demo")["status"] == "completed"


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"connection": "payroll"}, 403, "role finance"),
        ({"connection": "payrol"}, 404, 'did you mean "payroll"'),
        ({"question": " \n"}, 400, "must not be blank"),
        ({"question": "x" * 100_001}, 400, "at most 100000"),
    ],
)
def test_what_is_refused_makes_no_run(user, database, body, status, words):
    database("payroll", roles=["finance"])
    assert words in ask(user, "data", expect=status, **body)["message"]
    assert user.get("/runs")["results"] == []


def test_with_no_model_the_run_fails_and_says_what_to_set(user):
    assert "QADRA_MODEL" in ask(user, "data")["error"]
