"""`qadra`, with the fence taken down: a driver that has lost its lease goes on committing. The run must catch it."""

import os

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "qadra.settings"
django.setup()

from flows.engine import heads, journal  # noqa: E402
from flows.engine.writer import Ledger  # noqa: E402
from qadra.cli import main  # noqa: E402
from qadra.core import db  # noqa: E402


def append_regardless(execution_id, owner, seq, batch):
    with db.writing():
        if head := heads.read(execution_id, lock=True):
            journal.append(head, batch)
            heads.save(head, "seq")
    return True


def catch_up_regardless(ledger, catch_up=Ledger.catch_up):
    if (head := heads.read(ledger.execution.id)) and head.owner == ledger.lease.owner:
        return catch_up(ledger)
    return ledger.lease.wakes


journal.append_as_owner = append_regardless
Ledger.catch_up = catch_up_regardless
main()
