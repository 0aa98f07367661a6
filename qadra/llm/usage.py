from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Usage:
    """Tokens, as the model's server counted them, and what they cost. Journals hold it, so its fields are stored."""

    input_tokens: int = 0
    output_tokens: int = 0
    known_cost_usd: float = 0.0
    """The cost of the calls that have a price."""
    unpriced_calls: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced_calls else self.known_cost_usd

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Usage":
        return cls(**{name: data[name] for name in USAGE_FIELDS if name in data})

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "total_tokens": self.total_tokens, "cost_usd": self.cost_usd}

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            dollars(self.known_cost_usd + other.known_cost_usd),
            self.unpriced_calls + other.unpriced_calls,
        )

    def __bool__(self) -> bool:
        return self.total_tokens > 0 or self.unpriced_calls > 0

    def __str__(self) -> str:
        known = f"${self.known_cost_usd:,.{2 if self.known_cost_usd >= 1 else 6}f}"
        if self.unpriced_calls:
            known = f"cost unknown (at least {known})" if self.known_cost_usd else "cost unknown"
        return f"{self.total_tokens:,} tokens, {known}"


USAGE_FIELDS = tuple(field.name for field in fields(Usage))


def dollars(amount: float) -> float:
    """Round away the noise that adding floats leaves. The result is still finer than the price of any token."""
    return round(amount, 12)
