import asyncio
from uuid import uuid4

from flows.engine import leases
from flows.models import Head
from qadra.core import db
from tests.services import eventually


async def opened(gate):
    """Waits for a threading.Event, in a way that a cancel interrupts."""
    while not gate.is_set():  # noqa: ASYNC110
        await asyncio.sleep(0.01)


def lose_worker():
    """Makes every lease lapse, as when its worker is killed, once the drivers that held them have stopped."""
    with db.writing():
        _lock_families()
        lost = list(Head.objects.exclude(owner=None).values_list("pk", flat=True))
        Head.objects.filter(pk__in=lost).update(owner=uuid4(), due=2e9)
    assert lost
    eventually(lambda: not leases.held())
    with db.writing():
        _lock_families()
        Head.objects.filter(pk__in=lost).update(due=0)


def _lock_families():
    """A driver takes its root's head before its own, and would deadlock with an update in another order."""
    list(Head.objects.filter(execution__parent=None).select_for_update(of=["self"]))
