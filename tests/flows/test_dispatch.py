"""The messages that tell workers of executions, as they lie in Redis."""

import json
from base64 import b64decode
from queue import SimpleQueue
from threading import Thread
from uuid import uuid4

import pytest
from celery import Celery
from redis import Redis

from flows.engine import dispatch
from tests.services import eventually


@pytest.mark.parametrize(
    ("is_worker", "count", "sizes"),
    [(True, 8, [1] * 8), (True, 48, [3] * 16), (True, 320, [16] * 20), (False, 8, [8]), (False, 48, [16] * 3)],
)
def test_a_worker_spreads_what_it_hands_out_and_a_web_process_packs_it(redis, monkeypatch, is_worker, count, sizes):
    app = Celery(broker=redis.url(), set_as_current=False)
    monkeypatch.setattr(dispatch, "import_string", lambda _: app)
    monkeypatch.setattr(dispatch, "celery_worker", [].append if is_worker else None)
    ids, outbox = [uuid4() for _ in range(count)], SimpleQueue()
    for each in ids:
        outbox.put(each)
    Thread(target=dispatch._publish, args=(outbox,), daemon=True).start()

    def all_messages():
        messages = [json.loads(b64decode(json.loads(raw)["body"]))[0] for raw in broker.lrange("celery", 0, -1)]
        return sum(map(len, messages)) >= count and messages

    with app, Redis.from_url(redis.url()) as broker:
        messages = eventually(all_messages)
    assert list(map(len, messages)) == sizes
    assert sorted(each for message in messages for each in message) == sorted(map(str, ids))
