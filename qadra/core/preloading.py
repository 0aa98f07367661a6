"""Loading the slow libraries that an installation uses, before a server or a worker takes work.

Loaded on first use instead, one takes ten seconds or more on a busy process, and every execution that the process holds
waits meanwhile. An installation that has no use for a library pays neither its time nor its memory.
"""

import logging
from collections.abc import Callable

from qadra.core import periodic
from qadra.core.errors import QadraError

log = logging.getLogger(__name__)

_loaders: list[Callable[[], object]] = []


def add(loader: Callable[[], object]) -> None:
    """Register a loader, from an app's `ready`. It decides for itself whether its library is in use."""
    _loaders.append(loader)


def run() -> None:
    """Call every loader. One that fails is logged, and its library is left to its first use."""
    for loader in _loaders:
        with periodic.surviving(f"{loader.__module__}.{loader.__name__}"):
            try:
                loader()
            except QadraError as error:
                log.warning("%s", error.message)
