"""Adding what model calls have used to the daily totals. An amount that cannot be written is kept, and tried again."""

import atexit
import hashlib
import logging
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from uuid import UUID

from django.db import Error, IntegrityError, connection

from flows.spend import accounts
from qadra.core import db, jsonvalues
from qadra.llm.metering import Spender
from qadra.llm.usage import USAGE_FIELDS, Usage

log = logging.getLogger(__name__)

RETRY_SECONDS = 5.0
MAX_MODEL_LENGTH = 300

_COLUMNS = ("tenant_id", "day", "digest", "flow_ids", "flow_name", "model", "user_id", "member", *USAGE_FIELDS)


@dataclass(frozen=True, kw_only=True)
class Charge:
    """What the models of one call have used. A call has two if it fell back from one to another."""

    spender: Spender
    day: date
    usages: dict[str, Usage]


_unwritten: deque[Charge] = deque()
_retrying = threading.Lock()


def add(charge: Charge) -> bool:
    """Write a charge, or else keep it to be written later. Return whether the tenant may have a budget."""
    try:
        return _write(charge)
    except Error as error:
        log.warning("cannot record %s yet, and will try again: %s", sum(charge.usages.values(), Usage()), error)
        _unwritten.append(charge)
        _retry_later()
        return True


def _write(charge: Charge) -> bool:
    spender, account = charge.spender, accounts.of(charge.spender)
    values: list[object] = []
    for model, usage in sorted(charge.usages.items()):  # every writer locks the rows in one order
        names = (" ".join(account.flow_ids), account.flow_name, model, spender.user_id, account.member)
        digest = UUID(bytes=hashlib.sha256(ascii(names).encode()).digest()[:16])
        shown = (*names[:2], jsonvalues.clean_text(model[:MAX_MODEL_LENGTH]), *names[3:])
        values += [spender.tenant_id, charge.day, digest, *shown, *vars(usage).values()]
    try:
        with db.one_write():
            rows = db.sql(_upsert(connection.vendor, len(charge.usages)), *values, spender.tenant_id)
    except IntegrityError:  # the tenant has been deleted
        return False
    return bool(rows[0][0])


@cache
def _upsert(vendor: str, rows: int) -> str:
    """Return the statement that adds to some totals, and also says whether their tenant has a budget."""
    row = f"({', '.join(['%s'] * len(_COLUMNS))})"
    sums = ", ".join(f"{name} = spend_totals.{name} + excluded.{name}" for name in USAGE_FIELDS)
    # Calls that end together add to the same row, and would queue for the disk while they held its lock. The next
    # commit of the journal flushes this one with it.
    unflushed = f", {db.UNFLUSHED}" if vendor == "postgresql" else ""
    return (
        f"INSERT INTO spend_totals ({', '.join(_COLUMNS)}) VALUES {', '.join([row] * rows)} "
        f"ON CONFLICT (tenant_id, day, digest) DO UPDATE SET {sums} "
        f"RETURNING EXISTS (SELECT 1 FROM spend_budgets WHERE spend_budgets.tenant_id = %s){unflushed}"
    )


def _retry_later() -> None:
    """Start a timer unless one runs. A periodic task would not do, since web processes and commands call models too."""
    if _retrying.acquire(blocking=False):
        timer = threading.Timer(RETRY_SECONDS, _retry)
        timer.daemon = True
        timer.start()


def _retry() -> None:
    try:
        _write_unwritten()
    finally:
        _retrying.release()
    if _unwritten:
        _retry_later()


def _write_unwritten() -> None:
    with suppress(IndexError):
        while charge := _unwritten.popleft():
            try:
                _write(charge)
            except Error:
                _unwritten.appendleft(charge)
                break
    with suppress(Error):
        connection.close()


@atexit.register
def _write_at_exit() -> None:
    if _unwritten:
        _write_unwritten()
    for charge in list(_unwritten):
        lost = sum(charge.usages.values(), Usage())
        log.error("%s is missing from the spend of the tenant %s on %s", lost, charge.spender.tenant_id, charge.day)
