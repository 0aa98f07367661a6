from threading import Barrier, Event

import pytest

from tests.agents.conftest import BROKEN, ask, by_step, document, step_of, told


@pytest.fixture(autouse=True)
def _sources(operator, database):
    database()
    document(operator, "Runbook", "Count the pets twice.")


def statuses(run):
    return {finding["agent"]: finding["status"] for finding in run["findings"]}


def test_it_asks_the_three_at_once_and_concludes_from_their_findings(operator, model):
    together, reply = Barrier(3, timeout=30), by_step(conclude="Three pets, and all is well.")

    def meet(asked):
        if step_of(asked) in ("write_sql", "answer", "diagnose"):
            together.wait()
        return reply(asked)

    model.default = meet
    run = ask(operator, "supervisor", headers={"X-Correlation-ID": "incident-7"})
    assert run["answer"] == "Three pets, and all is well."
    assert statuses(run) == dict.fromkeys(("data", "knowledge", "ops"), "completed")
    assert (run["findings"][0]["rows"], run["sources"][0]["title"]) == ([[3]], "Runbook")
    assert all(f"The {step} step's reply." in told(model) for step in ("summarise", "answer", "diagnose"))
    children = operator.get(f"/runs?parent={run['id']}&correlation_id=incident-7")["results"]
    assert {child["id"] for child in children} == {finding["run_id"] for finding in run["findings"]}
    assert run["usage"]["total_tokens"] == 5 * 18 == 18 + sum(child["usage"]["total_tokens"] for child in children)
    assert operator.get(f"/runs/{run['id']}/eval")["passed"]


def test_a_failed_child_is_a_failed_finding(operator, model):
    model.default = by_step(write_sql=BROKEN, diagnose=BROKEN)
    run = ask(operator, "supervisor")
    assert (run["status"], statuses(run)) == (
        "completed",
        {"data": "failed", "knowledge": "completed", "ops": "failed"},
    )
    assert "data failed: the model openai-chat:stand-in answered 503" in told(model)
    assert operator.get(f"/runs/{run['id']}/eval")["missing_steps"] == ["data", "ops"]


def test_it_fails_when_all_three_do(operator, model):
    model.default = lambda asked: BROKEN
    run = ask(operator, "supervisor")
    assert (run["status"], run["error_code"], len(run["findings"])) == ("failed", "all_failed", 3)


def test_without_a_conclusion_the_findings_are_the_answer(operator, model):
    model.default = by_step(conclude=BROKEN)
    run = ask(operator, "supervisor")
    assert run["status"] == "completed"
    assert "The diagnose step's reply." in run["answer"]


def test_a_child_that_hangs_leaves_time_to_conclude(operator, model, settings):
    model.default = reply = by_step()
    ask(operator, "supervisor")  # so that no import counts against the limit
    settings.QADRA_AGENT_SECONDS, over = 4, Event()
    model.default = lambda asked: over.wait(30) and "Too late." if step_of(asked) == "diagnose" else reply(asked)
    run = ask(operator, "supervisor")
    over.set()
    assert (run["status"], run["findings"][2]["error"]) == ("completed", "it gave no answer within 2.8 s")
