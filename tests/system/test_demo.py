"""What `make run` loads, the first time and afterwards."""

from io import StringIO

import pytest

from flows.engine.worker import Worker
from flows.services import catalog
from qadra.core import members
from qadra.management import demo


@pytest.fixture
def make_run(operator):
    return lambda: demo.prepare(StringIO())


def flows(api):
    return {flow["name"]: flow for flow in api.get("/flows")["results"]}


def test_the_sample_claim_is_made_once_and_linked_for_as_long_as_it_waits(make_run, admin):
    claim = make_run()
    assert make_run() == claim
    with Worker():  # the demo's own worker has made every worker of this process hand over
        assert admin.answer(admin.get(f"/flows/executions/{claim.id}"), {"approved": True})["status"] == "completed"
    assert make_run() is None
    assert len(admin.get("/flows/executions")["results"]) == 1


def test_an_example_that_was_deleted_or_renamed_stays_so(make_run, operator):
    examples = catalog.import_examples(members.actor_named("default"))  # as the release loaded them
    renamed, *deleted = examples
    catalog.update(members.actor_named("default"), renamed, catalog.FlowChanges(name="mine"))
    for flow in deleted:
        operator.call("DELETE", f"/flows/{flow.id}")
    assert make_run() is None
    assert list(flows(operator)) == ["mine"]


def test_a_flow_of_ones_own_with_an_examples_name_is_left_alone(make_run, operator):
    operator.post("/flows", {"name": demo.EXAMPLE})
    assert make_run() is None
    assert flows(operator).keys() == {example.name for example in catalog.examples()}
    assert flows(operator)[demo.EXAMPLE]["version"] == 1
