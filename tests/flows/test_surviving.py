"""Each thread or task that must last logs an error that nobody expected, and goes on."""

import asyncio
import sys
from datetime import timedelta
from itertools import count
from uuid import uuid4

import pytest
from channels.layers import get_channel_layer
from django.utils import timezone

from agents.models.mcp import McpListing
from flows.engine import dispatch, leases
from flows.engine.streaming import subscribers
from flows.models import Head
from qadra import connections
from qadra.core import eventloop, members
from qadra.core.jobs import JobQueue
from tests.graphs import line, node
from tests.services import eventually


@pytest.fixture
def fail_once(monkeypatch, caplog):
    """Makes a function's next call fail, and gives a function that waits for the log to say so."""

    def install(owner, name):
        real, calls = getattr(owner, name), count()
        monkeypatch.setattr(owner, name, lambda *given, **named: real(*given, **named) if next(calls) else 1 / 0)
        return lambda text: eventually(lambda: text in caplog.text and "ZeroDivisionError" in caplog.text, 10)

    return install


def test_the_sweep_goes_on(operator, worker, fail_once, monkeypatch):
    monkeypatch.setattr(dispatch, "embedded_worker", None)
    fail_once(worker, "sweep")("the sweep failed")
    assert operator.run(line())["status"] == "completed"


def test_the_lease_keeper_goes_on(operator, service, settings, fail_once):
    settings.QADRA_LEASE_SECONDS = 4
    execution = operator.start(line(node("Http", url=f"{service.url}/held")))
    service.wait_for("/held")
    fail_once(leases, "_renew")("the lease keeper failed")
    before = Head.objects.get()
    eventually(lambda: Head.objects.filter(owner=before.owner, due__gt=before.due).exists(), 10)
    service.gate.set()
    assert (operator.rested(execution)["status"], len(service.requests)) == ("completed", 1)


def test_a_long_jobs_lease_keeper_goes_on(transactional_db, fail_once):
    connection = connections.save(members.tenant_named("default"), "tools", "https://example.test")
    job, queue = McpListing.objects.create(connection=connection, due=timezone.now()), JobQueue()
    queue.lease = lambda: timedelta(seconds=0.2)
    logged = fail_once(queue, "reschedule")
    with queue.renewing(job):
        logged("the lease keeper of JobQueue failed")
        eventually(lambda: McpListing.objects.get().due > job.due, 10)


def test_viewers_are_still_woken_after_a_message_that_cannot_be_read(monkeypatch, caplog):
    monkeypatch.setattr(subscribers, "RETRY_SECONDS", 0)

    async def tokens():
        receiver = asyncio.create_task(subscribers._receive("viewers"))
        with subscribers.subscribe(execution_id := uuid4()) as subscription:
            for message in ({}, {"id": str(execution_id), "tokens": [["n1", "Hello", 1]], "rests": False}):
                await get_channel_layer().send("viewers", message)
            await subscription.wait(10)
        receiver.cancel()
        return [token.text for token in subscription.tokens]

    assert eventloop.submit(tokens()).result(30) == ["Hello"]
    assert "receiver failed" in caplog.text


def test_the_event_loop_outlives_a_call_that_exits(caplog):
    async def leave():
        sys.exit()

    assert isinstance(eventloop.submit(leave()).exception(10), SystemExit)
    assert eventloop.submit(asyncio.sleep(0, "awake")).result(10) == "awake"
    assert "event loop" in caplog.text
