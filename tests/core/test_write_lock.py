"""The order in which writers get SQLite's lock."""

import threading
from queue import SimpleQueue
from uuid import uuid4

from qadra.core import fairness, write_lock
from qadra.core.fairness import FairSemaphore, Share


def test_a_lease_goes_first_and_then_tenants_take_turns(monkeypatch):
    order, queued, request = [], SimpleQueue(), FairSemaphore.request
    busy, quiet = Share(uuid4()), Share(uuid4())

    def noting(places, share):
        if not (granted := request(places, share)).done():
            queued.put(share)
        return granted

    def write(name, share):
        with fairness.within(share), write_lock.held(is_urgent=name == "lease"):
            order.append(name)

    monkeypatch.setattr(FairSemaphore, "request", noting)
    writers = [("a1", busy), ("a2", busy), ("a3", busy), ("b", quiet), ("lease", busy)]
    threads = [threading.Thread(target=write, args=writer) for writer in writers]
    with write_lock.held():
        for thread in threads:
            thread.start()
            queued.get(timeout=30)
    for thread in threads:
        thread.join()
    assert order == ["lease", "a1", "b", "a2", "a3"]
