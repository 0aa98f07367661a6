"""Amounts of US dollars, as people read them."""


def usd(amount: float) -> str:
    """Return an amount in cents, or with as many digits as one below a dollar needs in order not to read as zero."""
    if amount >= 1 or not amount:
        return f"${amount:,.2f}"
    if amount < 0.000001:
        return "<$0.000001"
    whole, _, fraction = f"{amount:.{4 if amount >= 0.01 else 6}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"
