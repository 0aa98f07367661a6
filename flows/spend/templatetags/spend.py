from django import template

from flows.services.schemas import UsageResponse
from flows.spend import alerts, money
from flows.spend.balances import Balance

register = template.Library()
register.filter("usd", money.usd)


@register.filter
def cost(usage: UsageResponse) -> str:
    """Return the cost of the calls that have a price. If none has, the cost is unknown, which is not zero."""
    return "No price" if usage.unpriced_calls and not usage.known_cost_usd else money.usd(usage.known_cost_usd)


@register.filter
def tone(balance: Balance) -> str:
    """Return the class that colours a budget's badge and bar."""
    return "danger" if balance.is_used_up else "warning" if balance.has_reached(min(alerts.PERCENTS)) else ""
