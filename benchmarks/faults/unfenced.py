"""`qadra`, with the fence taken down: a driver that has lost its lease goes on committing. The run must catch it."""

import os

import django
from django.utils import timezone

os.environ["DJANGO_SETTINGS_MODULE"] = "qadra.settings"
django.setup()

from flows.engine import group_commit, heads, journal  # noqa: E402
from flows.engine.writer import JournalWriter  # noqa: E402
from qadra.cli import main  # noqa: E402
from qadra.core import db  # noqa: E402


def write_regardless(commits, write=group_commit.write):
    write(commits)
    for commit in commits:
        if commit.is_made is False and not commit.ending:
            with db.writing():
                if head := heads.read(commit.execution_id, lock=True):
                    journal.insert(head.pk, head.seq, commit.entries, timezone.now())
                    head.seq += len(commit.entries)
                    heads.save(head, "seq")
            commit.is_made = True


def catch_up_regardless(writer, catch_up=JournalWriter.catch_up):
    if (head := heads.read(writer.execution.id)) and head.owner == writer.lease.owner:
        return catch_up(writer)
    return writer.lease.wakes


group_commit.write = write_regardless
JournalWriter.catch_up = catch_up_regardless
main()
