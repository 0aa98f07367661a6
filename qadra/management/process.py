"""Preparing a process that will run for long."""

import gc
import resource
import sys

OPEN_FILES = 65_536


def prepare() -> None:
    # Each viewer and each call in flight takes a socket, and the usual limit is 1,024 or 256.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    # What has been imported lasts, so the collector need not walk it again and again.
    gc.freeze()
    # A thread waits this long for its turn after each query, behind every thread that computes. The default is 5 ms.
    sys.setswitchinterval(0.001)
