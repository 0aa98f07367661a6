"""`qadra`, with the fence taken down: a driver that has lost its lease goes on committing. The run must catch it."""

import os

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "qadra.settings"
django.setup()

from flows.engine import heads, journal  # noqa: E402
from flows.engine.writer import JournalWriter  # noqa: E402
from qadra.cli import main  # noqa: E402
from qadra.core import db  # noqa: E402


def append_regardless(execution_id, owner, seq, batch):
    with db.writing():
        if head := heads.read(execution_id, lock=True):
            journal.append(head, batch)
            heads.save(head, "seq")
    return True


def catch_up_regardless(writer, catch_up=JournalWriter.catch_up):
    if (head := heads.read(writer.execution.id)) and head.owner == writer.lease.owner:
        return catch_up(writer)
    return writer.lease.wakes


journal.append_as_owner = append_regardless
JournalWriter.catch_up = catch_up_regardless
main()
