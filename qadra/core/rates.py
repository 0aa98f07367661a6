"""Rate limits, counted by the `limits` library in a window that opens with a caller's first use.

With Redis, processes share one count. While Redis does not answer, each counts alone.
"""

import logging
import math
import threading
import time
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.conf import settings

log = logging.getLogger(__name__)

REDIS_TIMEOUT, REDIS_RETRY_SECONDS = 0.25, 5.0
_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400}
_redis_retry_at = 0.0
MAX_KEYS = 50_000
"""Past this many counts of one kind in memory, that kind starts afresh. So a flood of addresses spares the logins."""
_memory_lock = threading.Lock()  # the library's MemoryStorage loses counts between threads


@dataclass(frozen=True)
class Rate:
    count: int
    seconds: int

    @classmethod
    def parse(cls, text: str) -> "Rate | None":
        """Parse a rate such as `600/min`. Return None for `off`."""
        count, _, unit = text.lower().partition("/")
        if count == "off":
            return None
        if unit.strip() not in _SECONDS or int(count) < 1:
            raise ValueError(text)
        return cls(int(count), _SECONDS[unit.strip()])


def take(key: str, rate: Rate, amount: int = 1) -> int:
    """Count one use. Returns 0 if it is within the rate, or else the seconds until the next will be."""
    global _redis_retry_at
    if settings.REDIS_URL and time.monotonic() >= _redis_retry_at:
        try:
            return _count(_storage(settings.REDIS_URL), key, rate, amount)
        except _storage(settings.REDIS_URL).base_exceptions as error:
            _redis_retry_at = time.monotonic() + REDIS_RETRY_SECONDS
            log.warning("cannot reach Redis, so this process counts requests alone: %s", error)
    with _memory_lock:
        if len((memory := _storage("", key.partition(":")[0])).expirations) > MAX_KEYS:
            memory.reset()
        return _count(memory, key, rate, amount)


def refund(key: str, rate: Rate) -> None:
    """Uncount a use that turned out not to count, such as a try with the right password."""
    take(key, rate, -1)


def forget() -> None:
    """Drop the counts that this process holds."""
    _storage.cache_clear()


def _count(storage: Any, key: str, rate: Rate, amount: int) -> int:
    key = f"{rate.seconds}:{key}"
    if storage.incr(key, rate.seconds, amount) <= rate.count:
        return 0
    return max(1, math.ceil(storage.get_expiry(key) - time.time()))


@cache
def _storage(redis_url: str, kind: str = "") -> Any:
    from limits.storage import MemoryStorage, RedisStorage  # settings import this module, and limits is slow to import

    if not redis_url:
        return MemoryStorage()
    timeouts: dict[str, Any] = {"socket_timeout": REDIS_TIMEOUT, "socket_connect_timeout": REDIS_TIMEOUT}
    return RedisStorage(redis_url, key_prefix="qadra:rate", **timeouts)
