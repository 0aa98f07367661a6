"""Who may commit: leases, takeovers and lost wake-ups."""

from uuid import UUID, uuid4

from django.db.models import F

from flows.engine import dispatch, driver, events, family, journal, leases
from flows.engine.writer import JournalWriter
from flows.models import Execution, Head
from qadra.core import db
from tests.api import at_once
from tests.graphs import asks, graph, line, node, sets
from tests.services import eventually


def test_a_step_that_outlasts_the_lease_is_not_started_again(operator, service, settings):
    settings.QADRA_LEASE_SECONDS = 1
    done = operator.run(line(node("Http", url=f"{service.url}/slow?sleep=2.5")))
    assert (done["status"], len(service.requests)) == ("completed", 1)


def test_a_driver_that_lost_its_lease_commits_nothing(operator, service):
    execution = operator.start(line(node("Http", url=f"{service.url}/held"), sets(a=1)))
    service.wait_for("/held")
    before = operator.events(execution)
    with db.writing():
        Head.objects.update(owner=uuid4(), due=F("due") + 600)
    service.gate.set()
    eventually(lambda: not leases.held())
    assert operator.events(execution) == before


def test_the_sweep_makes_up_for_a_lost_message(operator, monkeypatch):
    monkeypatch.setattr(dispatch, "embedded_worker", None)
    assert operator.answer(operator.run(line(asks())))["status"] == "completed"


def test_a_repeated_message_does_no_harm(operator, service, worker):
    execution = operator.start(line(node("Http", url=f"{service.url}/slow?sleep=0.2"), asks()))
    operator.until(execution, lambda now: worker.submit(UUID(now["id"])) or now["status"] == "paused")
    worker.submit(UUID(execution["id"]))
    assert (operator.answer(execution)["status"], len(service.requests)) == ("completed", 1)


def test_a_childs_end_is_not_missed_when_an_answer_beats_an_expiry(operator, worker, monkeypatch):
    expire = JournalWriter.expire

    def in_another_process(parent, event):
        family.settle(parent, events.InputReceived(node_id="ask", wait_id=event.wait_id, input={}, by=None))
        driver.advance(parent.children.get().id)

    def after_both(self, event):
        with monkeypatch.context() as unheard:
            unheard.setattr(leases.Lease, "nudge", lambda lease: None)
            at_once(lambda: in_another_process(self.execution, event))
            expire(self, event)

    monkeypatch.setattr(JournalWriter, "expire", after_both)
    monkeypatch.setattr(worker, "sweep", lambda: None)
    monkeypatch.setattr(dispatch, "embedded_worker", None)
    flow = graph("start>ask>end start>sub>end", ask=asks(expires_seconds=0.3), sub=node("SubFlow", flow=line()))
    execution = operator.start(flow)
    driver.advance(UUID(execution["id"]))
    assert operator.read(execution)["status"] == "completed"


def test_an_execution_that_keeps_killing_its_worker_is_failed(operator, rails):
    rails(takeovers=2)
    execution = operator.start(line(node("Wait", seconds=600)))
    eventually(lambda: Execution.objects.get().seq and not leases.held())
    with db.writing():
        Head.objects.update(owner=uuid4(), due=0, takeovers=2)
    assert operator.rested(execution)["error_code"] == "rail_takeovers"


def test_the_journal_alone_folds_to_the_checkpoint(operator):
    each = node("Loop", items=[1, 2], collect="item")
    now = operator.run(graph("start>each:body>sub each:done>end", each=each, sub=node("SubFlow", flow=line(asks()))))
    while True:
        for row in Execution.objects.all():
            (folded, seq), (stored, _) = journal.fold(row), journal.load(row)
            assert (folded.checkpoint(), seq) == (stored.checkpoint(), row.seq)
        if now["status"] == "completed":
            break
        now = operator.answer(now)
    assert (now["output"]["each"], Execution.objects.count()) == ([1, 2], 3)
