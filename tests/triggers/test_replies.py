import asyncio
import threading

import httpx

from flows.services import provenance
from flows.triggers.replies import AwaitedReplies
from qadra.web.handler import Handler
from tests.graphs import asks, line, node, sets
from tests.services import eventually
from tests.triggers.conftest import add, call, change, execution_of, post, started

DOUBLES = line(output={"twice": "{{ n * 2 }}"})
KEY = {"Idempotency-Key": "k"}


def test_a_call_and_its_redelivery_get_the_flows_output(operator):
    hook = add(operator, DOUBLES, reply_seconds=60, condition="body.n")
    for n in (21, 5):
        reply = post(hook, {"n": n}, headers=KEY)
        assert (reply.status_code, reply.json()) == (200, {"twice": 42})
    assert [each["id"] for each in started(operator, hook)] == [reply["X-Execution-ID"]]
    assert call(hook, {"n": 0}, expect=200)["outcome"] == "ignored"

    provenance.record([reply["X-Execution-ID"]], [provenance.owner(None)])
    assert call(hook, {"n": 21}, headers=KEY, expect=403)["code"] == "withheld"


def test_a_flow_that_has_not_ended_gives_a_receipt_and_one_that_failed_gives_no_detail(operator):
    hook = add(operator, line(asks("n"), output={"said": "{{ n }}"}), reply_seconds=60, key="one")
    receipt = call(hook, headers=KEY)
    assert call(hook, headers=KEY)["execution_id"] == receipt["execution_id"]
    assert call(hook, expect=200)["outcome"] == "skipped"
    operator.answer(execution_of(operator, receipt), {"n": "é"})
    assert post(hook, headers=KEY).json() == {"said": "é"}

    failing = add(operator, line(sets(x="{{ the_secret_name }}")), reply_seconds=60)
    assert call(failing, expect=502)["message"] == "the flow did not complete"
    change(operator, failing, reply_seconds=121, expect=400)
    assert call(add(operator, line(node("Wait", seconds=1.5)), reply_seconds=0.05))["outcome"] == "started"


def test_calls_that_wait_hold_no_thread(operator, service, monkeypatch):
    hook = add(operator, line(node("Http", url=f"{service.url}/held"), output={"n": "{{ n }}"}), reply_seconds=60)
    request_threads = []

    class Watched(Handler):
        def get_response(self, request):
            request_threads.append(threading.current_thread())
            return super().get_response(request)

    handler = Watched()
    monkeypatch.setattr("qadra.web.handler.KEPT_THREADS", 0)  # so that each thread ends with its request

    def none_is_left():
        return len(request_threads) == 4 and not any(thread.is_alive() for thread in request_threads)

    async def call_four_times():
        transport, headers = httpx.ASGITransport(AwaitedReplies(handler)), {"Authorization": hook["secret"]}
        async with httpx.AsyncClient(transport=transport, headers=headers) as client:
            calls = asyncio.gather(*(client.post(hook["url"], json={"n": n}) for n in range(4)))
            await asyncio.to_thread(eventually, none_is_left)
            assert not calls.done()
            service.gate.set()
            return await calls

    replies = asyncio.run(call_four_times())
    assert [(reply.status_code, reply.json()) for reply in replies] == [(200, {"n": n}) for n in range(4)]
    assert all(reply.headers["X-Execution-ID"] and reply.headers["X-Request-ID"] for reply in replies)
