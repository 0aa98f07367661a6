"""The claim and retry that all background jobs share, on the table of MCP listings."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agents.models.mcp import McpListing
from qadra import connections
from qadra.core import members, periodic
from qadra.core.jobs import JobQueue
from tests.api import at_once


class Queue(JobQueue):
    def __init__(self, fails=()):
        self.done, self.fails = [], set(fails)

    def jobs(self):
        return McpListing.objects.select_related("connection").order_by("address")

    def work(self, job):
        if job.address in self.fails:
            raise RuntimeError("broken")
        self.done.append(job.address)
        self.reschedule(job, timezone.now() + timedelta(days=1))


@pytest.fixture(autouse=True)
def _three_due_jobs(transactional_db):
    periodic.stopping.clear()
    for name in "abc":
        connection = connections.save(members.tenant_named("default"), name, "https://example.test")
        McpListing.objects.create(connection=connection, address=name, due=timezone.now())


@pytest.mark.parametrize("side_by_side", [None, 3])
def test_of_workers_that_look_at_once_only_one_does_each_job(side_by_side):
    queue = Queue()
    queue.at_once = side_by_side
    at_once(*[queue.run_due] * 4)
    assert (sorted(queue.done), queue.run_due()) == (["a", "b", "c"], False)


def test_a_job_that_raises_stops_no_other_and_runs_again_when_its_lease_lapses(monkeypatch, caplog):
    queue = Queue(fails="a")
    queue.run_due()
    assert (queue.done, "failed" in caplog.text) == (["b", "c"], True)
    queue.fails.clear()
    assert not queue.run_due()
    later = timezone.now() + queue.lease()
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert (queue.run_due(), queue.done) == (True, ["b", "c", "a"])


def test_a_worker_that_is_stopping_claims_nothing():
    queue = Queue()
    periodic.stopping.set()
    assert (queue.run_due(), queue.done) == (False, [])
    periodic.stopping.clear()
    assert (queue.run_due(), queue.done) == (True, ["a", "b", "c"])


def test_a_full_turn_also_takes_a_job_of_a_tenant_that_it_left_out():
    connection = connections.save(members.tenant_named("other", create=True), "z", "https://example.test")
    McpListing.objects.create(connection=connection, address="z", due=timezone.now())
    queue = Queue()
    queue.at_once, queue.tenant_field = 2, "connection__tenant"
    queue.run_due()
    assert sorted(queue.done) == ["a", "b", "z"]
