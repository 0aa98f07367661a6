"""Noticing a redirect to another origin. To trust what a connection gives is not to trust where it may point."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Watch:
    has_left_origin: bool = False


_watch: ContextVar[Watch] = ContextVar("redirect_watch")


@contextmanager
def watching(watch: Watch) -> Iterator[None]:
    """Note in `watch` whether a request that is sent within is redirected to another origin."""
    token = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(token)


def note_other_origin() -> None:
    _watch.get(Watch()).has_left_origin = True
