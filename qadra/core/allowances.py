"""Counting what each caller has used of a rate, in a window that opens with their first use.

With Redis, processes share one count. While Redis does not answer, each counts alone.
"""

import logging
import math
import threading
import time
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.conf import settings

from qadra.core.rates import Rate

log = logging.getLogger(__name__)

MOST_KEYS = 50_000
SHARES = 500
"""A process draws this fraction of a rate from Redis at a time, so that a generous one costs few round trips."""
REDIS_TIMEOUT, REDIS_REST = 0.25, 5.0

_DRAW = """
local used = redis.call('incrby', KEYS[1], ARGV[1])
if redis.call('pttl', KEYS[1]) < 0 then redis.call('expire', KEYS[1], ARGV[2]) end
return {used, redis.call('pttl', KEYS[1])}
"""


@dataclass(slots=True)
class _Window:
    ends: float
    used: int = 0
    drawn: int = 0
    """Taken from the shared count, and yet to be used here."""


_windows: defaultdict[str, OrderedDict[str, _Window]] = defaultdict(OrderedDict)
"""Each kind of key has its own room, so that a flood of made-up tokens cannot push out the counts of passwords."""
_lock = threading.Lock()
_redis_rests_until = 0.0


def take(key: str, rate: Rate) -> int:
    """Use one. Returns 0, or if none is left, the seconds until there is."""
    now = time.monotonic()
    with _lock:
        window = _window(key, rate, now)
        if window.drawn:
            window.drawn -= 1
            return 0
    share = max(1, rate.count // SHARES)
    shared = _draw(key, rate, share) if window.used < rate.count else None
    with _lock:
        if shared:
            used, window.ends = shared[0], now + shared[1] / 1000
            granted = min(share, rate.count - (used - share))
            window.used = max(window.used, used)
        else:
            granted = min(1, rate.count - window.used)
            window.used += 1
        if granted > 0:
            window.drawn += granted - 1
            return 0
    return max(1, math.ceil(window.ends - now))


def give_back(key: str) -> None:
    """What was just taken turned out not to count. The next use in this process has it."""
    with _lock:
        if window := _of_its_kind(key).get(key):
            window.drawn += 1


def forget() -> None:
    with _lock:
        _windows.clear()


def _of_its_kind(key: str) -> OrderedDict[str, _Window]:
    return _windows[key.partition(":")[0]]


def _window(key: str, rate: Rate, now: float) -> _Window:
    windows = _of_its_kind(key)
    window = windows.get(key)
    if window is None or window.ends <= now:
        window = windows[key] = _Window(now + rate.seconds)
        if len(windows) > MOST_KEYS:
            windows.popitem(last=False)
    windows.move_to_end(key)
    return window


def _draw(key: str, rate: Rate, share: int) -> list[int] | None:
    """The shared count with this share in it, and the milliseconds that are left of its window."""
    global _redis_rests_until
    if not settings.REDIS_URL or time.monotonic() < _redis_rests_until:
        return None
    from redis import RedisError

    try:
        return _client(settings.REDIS_URL).eval(_DRAW, 1, f"qadra:rate:{rate.seconds}:{key}", share, rate.seconds)
    except RedisError as error:
        _redis_rests_until = time.monotonic() + REDIS_REST
        log.warning("cannot reach Redis, so this process counts requests alone: %s", error)
        return None


@cache
def _client(url: str) -> Any:
    from redis import Redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    patience = {"socket_timeout": REDIS_TIMEOUT, "socket_connect_timeout": REDIS_TIMEOUT}
    return Redis.from_url(url, retry=Retry(NoBackoff(), 0), **patience)
