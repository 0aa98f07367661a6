"""Running functions in a process of their own, so that they share neither the client's GIL nor its CPU time."""

import os
from contextlib import contextmanager
from multiprocessing import get_context


class Process:
    def __init__(self, pool):
        self.pool = pool
        self.pid = self.call(os.getpid)

    def call(self, function, *arguments):
        return self.pool.apply(function, arguments)

    def begin(self, function, *arguments):
        """Call a function that lasts as long as the process."""
        self.pool.apply_async(function, arguments, error_callback=print)


@contextmanager
def process():
    with get_context("spawn").Pool(1) as pool:
        yield Process(pool)


def call(function, *arguments):
    with process() as other:
        return other.call(function, *arguments)
