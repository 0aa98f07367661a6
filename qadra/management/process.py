"""Preparing a process that will run for long."""

import gc
import sys
from contextlib import suppress

from qadra.core import preloading

OPEN_FILES = (65_536, 10_240)
"""The limits to try in turn. macOS can refuse more than 10,240, although it calls its hard limit infinite."""


def prepare() -> None:
    _allow_more_open_files()
    preloading.run()
    # What has been imported lasts, so the collector need not walk it again and again.
    gc.freeze()
    gc.set_threshold(10_000)  # at the default of 700 new objects, it runs many times in each call to a model
    # A thread waits this long for its turn after each query, behind every thread that computes. The default is 5 ms.
    sys.setswitchinterval(0.0005)


def _allow_more_open_files() -> None:
    """Raise the limit, usually 1,024 or 256, since each viewer and each call in flight takes a socket."""
    try:
        import resource
    except ImportError:  # Windows has no such limit to raise
        return
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in OPEN_FILES:
        wanted = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
        with suppress(ValueError, OSError):
            if 0 <= soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
