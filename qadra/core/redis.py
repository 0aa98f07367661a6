from typing import Any


def fail_fast_options(seconds: float) -> dict[str, Any]:
    """Return the options of a Redis client that gives up after this long, and never retries."""
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    return {"socket_timeout": seconds, "socket_connect_timeout": seconds, "retry": Retry(NoBackoff(), 0)}
