"""Noticing that the secret key has changed, before someone needs a secret that it no longer opens."""

import logging
import time
from functools import lru_cache

from qadra.core import encryption

log = logging.getLogger(__name__)

ADVICE = "restore QADRA_SECRET_KEY, put the earlier key in QADRA_OLD_SECRET_KEYS, or save each secret again"
MAX_NAMES = 5
RECHECK_SECONDS = 30


def warn_if_changed() -> None:
    if names := encryption.unreadable():
        listed = ", ".join(names[:MAX_NAMES]) + (f" and {len(names) - MAX_NAMES} more" if names[MAX_NAMES:] else "")
        log.warning("the secret key has changed, and does not open %s; %s", listed, ADVICE)


def check() -> None:
    """Raise if no key opens some stored secret. The error is public, so it names none."""
    if _has_changed(time.monotonic() // RECHECK_SECONDS):
        raise encryption.UnreadableSecret(f"the secret key does not open every stored secret; {ADVICE}")


@lru_cache(maxsize=1)
def _has_changed(period: float) -> bool:
    """Decrypt every secret, but only once in a period, since anyone may ask for readiness at any rate."""
    return bool(encryption.unreadable())
