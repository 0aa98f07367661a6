import asyncio
from uuid import uuid4

from flows.engine.streaming import publisher, subscribers
from qadra.core import eventloop


def test_news_of_events_is_held_back_but_not_lost_and_that_of_a_rest_is_never_held(monkeypatch):
    async def view(id):
        with subscribers.subscribe(id) as subscription:

            async def hears_within(seconds):
                done, _ = await asyncio.wait([asyncio.ensure_future(subscription.wait(60))], timeout=seconds)
                return bool(done)

            monkeypatch.setattr(publisher, "ANNOUNCE_SECONDS", 3600)
            publisher.announce(id)
            assert await hears_within(30)
            publisher.announce(id, at_rest=True)
            assert await hears_within(30)
            publisher.announce(id)
            assert not await hears_within(0.2)
            monkeypatch.setattr(publisher, "ANNOUNCE_SECONDS", 0)
            assert await hears_within(30)

    eventloop.submit(view(uuid4())).result()
