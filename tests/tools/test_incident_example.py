import pytest

from flows.services import catalog
from tests.approvals.test_nodes import path_of
from tests.standins.docker import id_of


@pytest.fixture
def incident(operator, model, docker):
    model.default = lambda asked: "The pool is exhausted."
    [example] = [example for example in catalog.examples() if example.name == "incident-response"]
    return operator.save(example.flow_data)


def test_the_supervisor_investigates_a_restart_waits_and_a_check_follows(incident, operator, approver, docker):
    execution = operator.run(incident, {"container": "checkout", "settle_seconds": 0})
    assert "The Supervisor concluded: The pool is exhausted." in approver.get(path_of(execution))["reason"]
    assert not docker.restarted
    approver.post(f"{path_of(execution)}/approve")
    output = operator.rested(execution)["output"]
    assert (output["restarted"], output["healthy"], docker.restarted) == (True, False, ["checkout"])
    paths = [request.path for request in docker.requests]
    assert "/containers/checkout/json" in paths[paths.index(f"/containers/{id_of('checkout')}/restart") :]


def test_with_no_container_or_no_approval_it_only_reports(incident, operator, approver, docker):
    assert operator.run(incident)["output"] == {"answer": "The pool is exhausted.", "restarted": False}
    execution = operator.run(incident, {"container": "checkout"})
    approver.post(f"{path_of(execution)}/reject")
    assert (operator.rested(execution)["output"]["decision"]["status"], docker.restarted) == ("rejected", [])
