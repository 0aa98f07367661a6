from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """Tokens, as the model's server counted them."""

    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)

    def __bool__(self) -> bool:
        return self.total_tokens > 0
