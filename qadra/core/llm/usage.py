from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """Tokens, as the model's server counted them."""

    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @classmethod
    def from_json(cls, given: dict[str, int]) -> "Usage":
        return cls(given.get("input_tokens", 0), given.get("output_tokens", 0))

    def as_json(self) -> dict[str, int]:
        return {**vars(self), "total_tokens": self.total_tokens}

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)

    def __bool__(self) -> bool:
        return self.total_tokens > 0
