"""Polling the mailboxes that are due, and starting one execution for each new message.

A mailbox's position moves in the transaction that fires a message, and only while the worker's claim holds. So neither
a crash nor a second worker can repeat a message or lose one. The server is never asked anything within a transaction.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, NoReturn

from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone

from flows.engine.creation import Snapshot
from flows.models import Flow
from flows.services import attachments
from flows.triggers import access, firing
from flows.triggers.models import FiringOutcome, Mailbox, SeenMessage, Trigger
from qadra.connections.client import ConnectionClient
from qadra.core import correlation, db, periodic, storage
from qadra.core.errors import Invalid, QadraError
from qadra.core.jobs import JobQueue
from qadra.core.models import Connection

if TYPE_CHECKING:
    from flows.triggers.mailbox.imap import Folder, Summary

NAMES = (
    *("from", "from_name", "reply_to", "to", "cc", "subject", "text", "html", "date", "attachments"),
    *("message_id", "in_reply_to", "references", "is_automatic", "headers", "problems", "original"),
)
"""What a mailbox trigger's templates can read."""

BATCH = 500
TURN_SECONDS = 15
"""After this long a poll takes no further message, so that other mailboxes get their turn."""
MAX_DOWNLOADS = 3
RETRY_SECONDS = 60
"""The least time between polls that fail, since servers lock an account after many bad logins."""
CLOCK_MARGIN = timedelta(hours=1)


class _ClaimLost(Exception):
    """The trigger was edited, or another worker has taken the mailbox over."""


class _GaveUp(Exception):
    """A message could not be downloaded and has been passed, so the rest can be taken at once, in a new session."""


class MailboxQueue(JobQueue[Mailbox]):
    attempts_field = "claims"
    at_once: int = 8
    tenant_field = "trigger__flow__tenant"

    def jobs(self) -> QuerySet[Mailbox]:
        return Mailbox.objects.order_by("due")

    def lease(self) -> timedelta:
        return timedelta(seconds=2 * settings.QADRA_LEASE_SECONDS)

    def run_due(self) -> bool:
        """Poll side by side. While a poll lasts, others still start each second, so a slow server delays no other."""
        running: set[Future[bool]] = set()
        with ThreadPoolExecutor(self.at_once, thread_name_prefix="qadra-mailbox") as pool:
            while True:
                due = self.next_jobs(max(self.at_once - len(running), 0))
                db.release()
                done, running = wait(running | {pool.submit(self._attempt_on_thread, job) for job in due}, timeout=1)
                has_worked = False
                for poll in done:
                    with periodic.surviving("a mailbox's poll"):
                        has_worked |= poll.result()
                if not running:
                    return has_worked

    def leaves(self, job: Mailbox) -> bool:
        """Leave a poll, for a while, to a worker that has the flow's node types."""
        assert job.due
        flow = Flow.objects.filter(triggers=job.trigger_id, is_active=True).first()
        is_recent = timezone.now() - job.due < timedelta(seconds=RETRY_SECONDS)
        return bool(flow and Snapshot.from_flow(flow).missing_types) and is_recent

    def work(self, job: Mailbox) -> None:
        """Poll a mailbox. It is read again, since its last worker may have moved on just before this one's claim."""
        claimed = Trigger.objects.filter(mailbox=job, mailbox__claims=job.claims)
        trigger = db.one(claimed.select_related(*access.RELATED), "trigger")
        job = trigger.mailbox
        try:
            with self.renewing(job):
                is_caught_up = _Poll(job, trigger).run()
        except _ClaimLost:
            return
        except _GaveUp:
            self.reschedule(job, _after(0), problem="")
        except QadraError as error:
            self._report(job, trigger, error.message[:2000])
        else:
            self.reschedule(job, _after(trigger.poll_seconds if is_caught_up else 0), problem="")

    def _report(self, job: Mailbox, trigger: Trigger, problem: str) -> None:
        """Log a problem once. What follows its colon is the server's, and may differ from one poll to the next."""
        with firing.locked(trigger.flow_id):
            is_held = self.reschedule(job, _after(max(trigger.poll_seconds, RETRY_SECONDS)), problem=problem)
            if is_held and problem.partition(":")[0] != job.problem.partition(":")[0]:
                trigger.firings.create(flow=trigger.flow, outcome=FiringOutcome.FAILED, message=problem)


poll_due = MailboxQueue().run_due


def restart(trigger: Trigger, *, is_new_folder: bool = False, include_existing: bool = False) -> None:
    """End any poll of an edited trigger, and have it polled now unless it is paused. Call this within `locked`."""
    mailbox, now = Mailbox.objects.filter(trigger=trigger), timezone.now()
    due = now if trigger.is_active else None
    if is_new_folder:
        mailbox.delete()
        since = datetime.fromtimestamp(0, UTC) if include_existing else now.replace(microsecond=0)
        Mailbox.objects.create(trigger=trigger, due=due, since=since)
    else:
        mailbox.update(due=due, claims=F("claims") + 1, problem="")
        trigger.mailbox = mailbox.get()


def wake(connection: Connection, **_: Any) -> None:
    """Poll at once the mailboxes of a connection that has been replaced, as its password may have been mended."""
    if (waiting := Mailbox.objects.filter(trigger__connection=connection, due__isnull=False)).exists():
        with db.one_write():
            waiting.update(due=timezone.now(), claims=F("claims") + 1)


class _Poll:
    """One visit to a mailbox's server."""

    def __init__(self, mailbox: Mailbox, trigger: Trigger) -> None:
        self.mailbox, self.trigger = mailbox, trigger

    def run(self) -> bool:
        """Take the next messages. Return whether none is left."""
        from flows.triggers.mailbox import imap  # IMAPClient is slow to import

        self._require_startable()
        assert self.trigger.connection
        began_at, deadline = timezone.now(), time.monotonic() + TURN_SECONDS
        db.release()
        with imap.open_folder(ConnectionClient(self.trigger.connection), self.trigger.folder) as folder:
            if folder.numbering != self.mailbox.numbering:
                start = {"last_uid": 0, "suspect_uid": 0, "downloads": 0}
                self._save(numbering=folder.numbering, backlog_uid=folder.highest_uid, **start)
            for _ in self._steps(folder):
                if time.monotonic() > deadline or periodic.stopping.is_set():
                    return False
        if (since := began_at - CLOCK_MARGIN) > self.mailbox.since:
            self._save(since=since)
        return True

    def _require_startable(self) -> None:
        """Raise if no message could start the flow. They then wait on the server, where they would otherwise fail."""
        access.actor_for(self.trigger)
        _ = Snapshot.from_flow(self.trigger.flow).graph

    def _steps(self, folder: "Folder") -> Iterator[None]:
        """Go through the messages after the position, and yield wherever the poll may stop."""
        while uids := folder.uids(after=self.mailbox.last_uid):
            summaries = self._summaries(folder, uids[: 1 if uids[0] <= self.mailbox.suspect_uid else BATCH])
            earlier = self._seen_earlier(summaries)
            known: list[Summary] = []
            for summary in summaries:
                if summary.uid in earlier or self._is_old(summary):
                    known.append(summary)
                else:
                    self._pass_over(known, earlier)
                    known = []
                    self._take(folder, summary)
                    yield
            self._pass_over(known, earlier)
            yield

    def _summaries(self, folder: "Folder", uids: list[int]) -> list["Summary"]:
        """Fetch summaries. One damaged message can fail a whole batch, so that batch is next fetched one by one."""
        from flows.triggers.mailbox.imap import Summary

        try:
            return folder.summaries(uids)
        except QadraError as error:
            if uids[1:]:
                self._save(suspect_uid=uids[-1])
                raise
            self._retry_or_give_up(Summary.of(uids[0], {}), f"the message with the UID {uids[0]}", error)

    def _retry_or_give_up(self, summary: "Summary", about: str, error: QadraError) -> NoReturn:
        """End the poll, since the server may have hung up. The next one tries the message again, or starts after it."""
        if self.mailbox.downloads + 1 < MAX_DOWNLOADS:
            self._save(downloads=self.mailbox.downloads + 1)
            raise error
        self._fail(summary, f"{about}: {error.message}; it was tried {MAX_DOWNLOADS} times")
        raise _GaveUp

    def _fail(self, summary: "Summary", message: str) -> None:
        with self._moving_past([summary]):
            self.trigger.firings.create(flow=self.trigger.flow, outcome=FiringOutcome.FAILED, message=message)

    def _pass_over(self, known: list["Summary"], earlier: dict[int, int]) -> None:
        """Move past messages that start nothing. Their new records replace any from an earlier numbering."""
        if known:
            with self._moving_past(known):
                self.mailbox.seen.filter(pk__in=[earlier[each.uid] for each in known if each.uid in earlier]).delete()

    def _seen_earlier(self, summaries: list["Summary"]) -> dict[int, int]:
        """Return, by UID, the ids of these messages' records from an earlier numbering. Each stands for one message."""
        fingerprints = {summary.uid: summary.fingerprint for summary in summaries}
        rows = self.mailbox.seen.filter(fingerprint__in=fingerprints.values()).exclude(numbering=self.mailbox.numbering)
        records = defaultdict(list)
        for fingerprint, pk in rows.values_list("fingerprint", "pk"):
            records[fingerprint].append(pk)
        db.release()
        return {uid: records[fingerprint].pop() for uid, fingerprint in fingerprints.items() if records[fingerprint]}

    def _is_old(self, summary: "Summary") -> bool:
        return summary.uid <= self.mailbox.backlog_uid and summary.arrived_at < self.mailbox.since

    def _take(self, folder: "Folder", summary: "Summary") -> None:
        from flows.triggers.mailbox import messages

        is_restricted, arrived_at = self.trigger.is_restricted, summary.arrived_at.astimezone(UTC)
        anonymous = f"the message that arrived at {arrived_at:%Y-%m-%d %H:%M:%S} UTC"
        about = anonymous if is_restricted else messages.describe(summary.headers)
        try:
            storage.check_size("it", summary.size)
            storage.check_size("it", len(content := folder.download(summary.uid)))
            mail = messages.read(content, arrived_at=summary.arrived_at)
        except Invalid as error:
            self._fail(summary, f"{about}: {error.message}")
            return
        except QadraError as error:
            self._retry_or_give_up(summary, about, error)
        if (problems := mail.names["problems"]) and not is_restricted:
            about += f" ({'; '.join(problems)})"
        ids = correlation.RequestIds.new("", str(self.trigger.id))
        with correlation.within(ids), attachments.incoming(access.actor_for(self.trigger)) as files:
            names = mail.names | {"attachments": [files.store(each.name, each.content) for each in mail.attachments]}
            names["original"] = files.store("original.eml", content) if problems else None
            delivery = firing.Delivery(names=names, input=names, files=files, about=about)
            with self._moving_past([summary]):
                self.trigger.flow.refresh_from_db()
                self._require_startable()
                firing.fire(self.trigger, delivery)

    @contextmanager
    def _moving_past(self, summaries: list["Summary"]) -> Iterator[None]:
        """Open the transaction that moves the position past these messages, and notes that they have been seen."""
        with firing.locked(self.trigger.flow_id):
            self._save(last_uid=summaries[-1].uid, downloads=0)
            SeenMessage.objects.bulk_create(
                SeenMessage(mailbox=self.mailbox, fingerprint=summary.fingerprint, numbering=self.mailbox.numbering)
                for summary in summaries
            )
            yield
        db.release()

    def _save(self, **changes: Any) -> None:
        with db.one_write():
            if not Mailbox.objects.filter(pk=self.mailbox.pk, claims=self.mailbox.claims).update(**changes):
                raise _ClaimLost
        vars(self.mailbox).update(changes)
        db.release()


def _after(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)
