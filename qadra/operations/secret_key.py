"""Noticing that the secret key has changed, before someone needs a secret that it no longer opens."""

import logging
import time
from functools import lru_cache

from qadra.core import encryption
from qadra.core.errors import first_few

log = logging.getLogger(__name__)

ADVICE = "restore QADRA_SECRET_KEY, put the earlier key in QADRA_OLD_SECRET_KEYS, or save each secret again"
MAX_NAMES = 5
RECHECK_SECONDS = 30


def warn_if_changed() -> None:
    if names := encryption.unreadable():
        log.warning("the secret key has changed, and does not open %s; %s", first_few(names, MAX_NAMES), ADVICE)


def check() -> None:
    """Raise if no key opens some stored secret. The error is public, so it names none."""
    if _has_changed(time.monotonic() // RECHECK_SECONDS):
        raise encryption.UnreadableSecret(f"the secret key does not open every stored secret; {ADVICE}")


@lru_cache(maxsize=1)
def _has_changed(period: float) -> bool:
    """Decrypt every secret, but only once in a period, since anyone may ask for readiness at any rate."""
    return bool(encryption.unreadable())
