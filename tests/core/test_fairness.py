"""How a pool's places are shared out."""

import asyncio
import threading
from uuid import uuid4

import pytest

from qadra.core import deadlines, fairness
from qadra.core.fairness import FairExecutor, FairQueue, FairSemaphore, Places, Share

GREEDY = Share(uuid4(), uuid4())
ITS_OTHER_FLOW = Share(GREEDY.tenant_id, uuid4())
NEIGHBOUR = Share(uuid4(), uuid4())


def granted(queue, share, count):
    for item in range(count):
        queue.put(share, item)
    return [taken for taken, _ in iter(queue.take, None)]


def test_a_flow_leaves_places_for_its_tenants_other_flows_and_those_for_other_tenants():
    queue = FairQueue(Places(160))
    assert granted(queue, GREEDY, 1000) == [GREEDY] * 140
    assert granted(queue, ITS_OTHER_FLOW, 1000) == [ITS_OTHER_FLOW] * 5
    for _ in range(20):
        granted(queue, Share(GREEDY.tenant_id, uuid4()), 1000)
    assert queue.places.taken == 150
    assert granted(queue, NEIGHBOUR, 3) == [NEIGHBOUR] * 3


def test_freed_places_go_to_whoever_holds_fewest():
    queue = FairQueue(Places(6, reserve=0))
    granted(queue, GREEDY, 100)
    granted(queue, NEIGHBOUR, 100)
    for _ in range(20):
        queue.places.add(GREEDY, -1)
        queue.take()
    assert queue.places.of_flow[NEIGHBOUR] in (3, 4)


def test_those_who_hold_equally_many_take_turns():
    queue, order = FairQueue(Places(1)), []
    for share in (GREEDY, GREEDY, GREEDY, ITS_OTHER_FLOW, NEIGHBOUR, NEIGHBOUR):
        queue.put(share, None)
    while taken := queue.take():
        order.append(taken[0])
        queue.places.add(taken[0], -1)
    assert order == [GREEDY, NEIGHBOUR, ITS_OTHER_FLOW, NEIGHBOUR, GREEDY, GREEDY]


def test_a_wait_for_a_place_is_not_timed_and_a_cancelled_wait_takes_none():
    semaphore = FairSemaphore(1)

    async def hold(seconds, limit=None):
        async with deadlines.timeout(limit), semaphore.place():
            await asyncio.sleep(seconds)
            return "held"

    async def main():
        first, gone, last = (asyncio.ensure_future(each) for each in (hold(1), hold(60), hold(0, limit=0.8)))
        await asyncio.sleep(0)
        gone.cancel()
        return await asyncio.gather(first, last)

    assert asyncio.run(main()) == ["held", "held"]


def test_a_neighbour_gets_a_thread_while_one_flow_asks_for_all():
    threads, gate = FairExecutor(8, "test"), threading.Event()
    with fairness.within(GREEDY):
        blocked = [threads.submit(gate.wait) for _ in range(50)]
    with fairness.within(NEIGHBOUR):
        assert asyncio.run(threads.run(fairness.current.get)) == NEIGHBOUR
        with pytest.raises(ZeroDivisionError):
            threads.submit(divmod, 1, 0).result(30)
    gate.set()
    assert all(each.result(30) for each in blocked)
