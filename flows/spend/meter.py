"""The meter that every model call passes. It writes the ledger, and holds calls to the budgets."""

import logging
from collections.abc import Mapping

from django.db import Error

from flows.spend import alerts, balances, ledger, months
from qadra.llm.metering import Meter, Spender, UsedUpBudget
from qadra.llm.usage import Usage

log = logging.getLogger(__name__)


class LedgerMeter(Meter):
    def used_up(self, spender: Spender) -> UsedUpBudget | None:
        found = balances.of_spender(spender)
        alerts.raise_due(found)
        return balances.first_used_up(found)

    def record(self, spender: Spender, usages: Mapping[str, Usage]) -> bool:
        """Add to the ledger. The reply has been paid for, so no trouble with the database is raised."""
        if not ledger.add(ledger.Charge(spender=spender, day=months.today(), usages=dict(usages))):
            return True
        try:
            return self.used_up(spender) is None
        except Error as error:
            log.warning("cannot read the budgets, so the next call will: %s", error)
            return False
