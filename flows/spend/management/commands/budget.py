from typing import Any

from flows.spend import balances, budgets, money
from flows.spend.balances import Balance
from flows.spend.schemas import BudgetRequest, BudgetResponse
from qadra.core.commands import Subcommands
from qadra.core.schemas import parse


class Command(Subcommands):
    help = "Manage the monthly budgets for models. At a budget's limit, model steps wait."

    def add_actions(self) -> None:
        setting = self.action("set", self.set)
        setting.add_argument("--usd", metavar="N", type=float, required=True, help="US dollars a month")
        self.action("list", self.list)
        for parser in (setting, self.action("remove", self.remove)):
            parser.add_argument("--flow", metavar="NAME", help="default: the whole tenant")

    def set(self, usd: float, flow: str | None, **_: Any) -> None:
        """Set the budget of the tenant or of a flow. Steps that it no longer stops go on."""
        balance = budgets.save(self.actor(), parse(BudgetRequest, {"usd": usd, "flow": flow}))
        lines = [
            f"The budget of {balance.budget} is {money.usd(balance.budget.usd)} a month.",
            f"{money.usd(balance.spent_usd)} is spent{', so model steps wait' if balance.is_used_up else ''}.",
        ]
        if balance.unpriced_calls:
            lines.append(f"Calls with no price count as nothing. This month has {balance.unpriced_calls:,}.")
        self.report(BudgetResponse.of(balance).as_json(), "\n".join(lines))

    def list(self, **_: Any) -> None:
        """List the budgets, with what has been spent this month."""
        found = budgets.listed(self.actor())
        rows = [BudgetResponse.of(balance).as_json() if self.as_json else _in_words(balance) for balance in found]
        columns = [] if self.as_json else ["for", "budget", "spent", "used", "unpriced_calls"]
        self.report_list(rows, columns, empty="No budgets yet.")

    def remove(self, flow: str | None, **_: Any) -> None:
        """Remove the budget of the tenant or of a flow. Steps that it stopped go on."""
        [balance] = balances.of_budgets([budgets.named(self.actor(), flow)])
        budgets.remove(self.actor(), balance.budget)
        self.report(BudgetResponse.of(balance).as_json(), f"Removed the budget of {balance.budget}.")


def _in_words(balance: Balance) -> dict[str, Any]:
    return {
        "for": f"{balance.budget}{' (deleted)' if balance.budget.is_orphaned else ''}",
        "budget": money.usd(balance.budget.usd),
        "spent": money.usd(balance.spent_usd),
        "used": f"{balance.percent}%",
        "unpriced_calls": balance.unpriced_calls,
    }
