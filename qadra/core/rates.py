from dataclasses import dataclass

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400}


@dataclass(frozen=True)
class Rate:
    count: int
    seconds: int

    @classmethod
    def parse(cls, text: str) -> "Rate | None":
        """`600/min`, or None for `off`."""
        count, _, unit = text.lower().partition("/")
        if count == "off":
            return None
        if unit.strip() not in _SECONDS or int(count) < 1:
            raise ValueError(text)
        return cls(int(count), _SECONDS[unit.strip()])
