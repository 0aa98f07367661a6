"""Running a process's drivers in turns, so that an execution which only waits holds no thread.

A driver is a generator. Its turn lasts until it yields what it waits for: a `Sleep`, a `Commit`, or None to let others
go first. Turns are shared out by tenant and by flow, and the commits that have gathered are written together.

Python runs one thread at a time, so one thread, the leader, takes every turn. Another takes over only while the leader
waits on something or computes for long. A lone execution therefore never changes thread.
"""

import heapq
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, Error, connections

from flows.engine import group_commit
from flows.engine.group_commit import Commit
from qadra.core import db
from qadra.core.fairness import FairQueue, Places, Share

T = TypeVar("T")

COMPUTING_THREADS = 8
BLOCKED_THREADS = 256
"""For nodes that wait without a coroutine."""
MAX_COMMITS = 256

# In seconds.
GATHERING = 0.008
"""How long a commit waits for others, while there are turns to take."""
LONG_TURN = 0.005
LONGEST_SLEEP = 30.0
"""A timer stays in the heap until its time, even if its driver woke before."""
IDLE_THREAD = 5.0


class Wakeup:
    """A flag that one driver sleeps on, and that any thread may set."""

    __slots__ = ("is_set", "sleeper")

    def __init__(self) -> None:
        self.is_set = False
        self.sleeper: _Task | None = None

    def set(self) -> None:
        self.is_set = True
        _runner.wake(self)


class Sleep(NamedTuple):
    """What `sleep` yields. It can end early, by the timer of an earlier sleep."""

    wakeup: Wakeup
    seconds: float | None = None


Turns = Generator[Sleep | Commit | None, None, T]


@dataclass(eq=False, slots=True)
class _Task:
    turns: Turns[None]
    share: Share
    context: Context = field(default_factory=Context)
    done: Future[None] = field(default_factory=Future)


class _Timer(NamedTuple):
    at: float
    number: int
    wakeup: Wakeup


class _Thread(threading.Thread):
    def __init__(self, work: Callable[["_Thread"], None]) -> None:
        super().__init__(target=work, args=(self,), name="qadra-driver", daemon=True)
        self.called = threading.Event()
        self.share = Share()
        self.places: Places | None = None
        """The pool in which its turn holds a place."""


class _Runner:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._computing, self._blocked = Places(COMPUTING_THREADS, reserve=2), Places(BLOCKED_THREADS)
        self._ready: FairQueue[_Task] = FairQueue(self._computing)
        self.awake: Counter[Share] = Counter()
        self._commits: deque[tuple[float, Commit, _Task]] = deque()
        self._is_committing = False
        self._leader: _Thread | None = None
        self._turn_began = math.inf
        self._idle: list[_Thread] = []
        self._timers: list[_Timer] = []
        self._timers_set = 0
        self._monitor: threading.Thread | None = None
        self._alarm = threading.Condition(self._lock)
        self._alarm_at = math.inf

    def start(self, turns: Turns[None], share: Share) -> Future[None]:
        task = _Task(turns, share)
        task.done.set_running_or_notify_cancel()  # so that nobody who waits for it can cancel it
        with self._lock:
            if self._monitor is None:
                self._monitor = threading.Thread(target=self._watch, name="qadra-timers", daemon=True)
                self._monitor.start()
            self._make_ready(task)
        return task.done

    def wake(self, wakeup: Wakeup) -> None:
        with self._lock:
            self._wake(wakeup)

    def step_aside(self, *, for_long: bool) -> None:
        if not (isinstance(thread := threading.current_thread(), _Thread) and thread.places):
            return
        with self._lock:
            if for_long and thread.places is self._computing and self._blocked.room(thread.share):
                self._computing.add(thread.share, -1)
                self._blocked.add(thread.share, 1)
                thread.places = self._blocked
            if self._leader is thread:
                self._leader = None
            self._find_leader()

    def end_idle_threads(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for thread in idle:
            thread.called.set()
        for thread in idle:
            thread.join()

    def _work(self, thread: _Thread) -> None:
        database = connections[DEFAULT_DB_ALIAS]
        while job := self._next_job(thread):
            job()
            if database.connection is not None:
                with suppress(Error):
                    db.release()
        with suppress(Error):
            database.close()

    def _next_job(self, thread: _Thread) -> Callable[[], None] | None:
        """Wait until this thread leads and there is work. Return None if the thread is no longer needed."""
        while True:
            with self._lock:
                if self._leader in (thread, None):
                    if job := self._take_job(thread):
                        self._find_leader()
                        return job
                    self._leader = None
                thread.called.clear()
                self._idle.append(thread)
            thread.called.wait(IDLE_THREAD)
            with self._lock:
                if thread in self._idle:
                    self._idle.remove(thread)
                if self._leader is not thread:
                    return None

    def _take_turn(self, thread: _Thread, task: _Task) -> None:
        awaited, has_ended, failure = None, True, None
        try:
            awaited, has_ended = task.context.run(next, task.turns), False
        except StopIteration:
            pass
        except BaseException as error:  # such as a node's SystemExit, which must not end the thread
            failure = error
        with self._lock:
            assert thread.places
            thread.places.add(task.share, -1)
            thread.places = None
            if isinstance(awaited, Commit):
                self._commits.append((time.monotonic(), awaited, task))
            elif has_ended or (awaited and self._put_to_sleep(task, awaited)):
                self.awake[task.share] -= 1
                if not self.awake[task.share]:
                    del self.awake[task.share]
            else:
                self._ready.put(task.share, task)
            if self._leader not in (thread, None):
                self._find_leader()
        if failure:
            task.done.set_exception(failure)
        elif has_ended:
            task.done.set_result(None)

    def _commit(self, batch: list[tuple[float, Commit, _Task]]) -> None:
        group_commit.write([commit for _, commit, _ in batch])
        with self._lock:
            self._is_committing = False
            for _, _, task in batch:
                self._ready.put(task.share, task)
            if self._leader:
                self._find_leader()

    def _watch(self) -> None:
        """End the sleeps whose time has come, and relieve a leader whose turn is long."""
        with self._lock:
            while True:
                now = time.monotonic()
                while self._timers and self._timers[0].at <= now:
                    self._wake(heapq.heappop(self._timers).wakeup)
                self._alarm_at = self._timers[0].at if self._timers else math.inf
                if now - self._turn_began >= LONG_TURN:
                    self._leader = None
                self._find_leader()
                self._alarm.wait(None if self._alarm_at == math.inf else self._alarm_at - now)

    # The methods below must be called with the lock held.

    def _take_job(self, thread: _Thread) -> Callable[[], None] | None:
        now, commits = time.monotonic(), self._commits
        may_commit = commits and not self._is_committing
        if not (may_commit and now - commits[0][0] >= GATHERING) and (taken := self._ready.take()):
            thread.share, task = taken
            thread.places, self._leader, self._turn_began = self._computing, thread, now
            return partial(self._take_turn, thread, task)
        if not may_commit:
            return None
        self._is_committing, self._leader = True, None
        return partial(self._commit, [commits.popleft() for _ in range(min(len(commits), MAX_COMMITS))])

    def _find_leader(self) -> None:
        """If work waits, call a thread to it, or else have the monitor see that the leader comes to it soon."""
        if not ((self._commits and not self._is_committing) or self._ready):
            return
        if self._leader:
            self._set_alarm(time.monotonic() + LONG_TURN)
        elif (self._commits and not self._is_committing) or self._ready.next_share():
            self._turn_began = math.inf
            if self._idle:
                self._leader = self._idle.pop()
                self._leader.called.set()
                return
            with suppress(RuntimeError):  # the process is ending, or may have no more threads
                (thread := _Thread(self._work)).start()
                self._leader = thread

    def _put_to_sleep(self, task: _Task, sleep: Sleep) -> bool:
        if sleep.wakeup.is_set:
            return False
        sleep.wakeup.sleeper = task
        if sleep.seconds is not None:
            at, self._timers_set = time.monotonic() + min(sleep.seconds, LONGEST_SLEEP), self._timers_set + 1
            heapq.heappush(self._timers, _Timer(at, self._timers_set, sleep.wakeup))
            self._set_alarm(at)
        return True

    def _set_alarm(self, at: float) -> None:
        if at < self._alarm_at:
            self._alarm_at = at
            self._alarm.notify()

    def _wake(self, wakeup: Wakeup) -> None:
        if task := wakeup.sleeper:
            wakeup.sleeper = None
            self._make_ready(task)

    def _make_ready(self, task: _Task) -> None:
        self.awake[task.share] += 1
        self._ready.put(task.share, task)
        self._find_leader()


_runner = _Runner()


def start(turns: Turns[None], share: Share) -> Future[None]:
    """Run a generator to its end, with context variables of its own."""
    return _runner.start(turns, share)


def sleep(wakeup: Wakeup, seconds: float | None = None) -> Turns[bool]:
    """Act as `threading.Event.wait`, within a driver."""
    until = math.inf if seconds is None else time.monotonic() + seconds
    while not wakeup.is_set and (left := until - time.monotonic()) > 0:
        yield Sleep(wakeup, None if seconds is None else left)
    return wakeup.is_set


def awake(share: Share) -> int:
    """Return how many of a share's drivers are not asleep."""
    return _runner.awake.get(share, 0)


def step_aside(*, for_long: bool = False) -> None:
    """Let another thread lead, since this turn will wait: on the database, or `for_long` on anything else."""
    _runner.step_aside(for_long=for_long)


def end_idle_threads() -> None:
    """Close the connections of the threads that have no work. SQLite folds its log into its file as the last closes."""
    _runner.end_idle_threads()
