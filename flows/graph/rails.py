"""The safety rails: limits past which an execution fails, and is not retried."""

from dataclasses import dataclass
from typing import Any

from qadra.core import jsonvalues
from qadra.core.errors import Invalid

_MEANINGS = {
    "steps": "steps in one execution",
    "calls": "recorded calls in one execution",
    "loop_rounds": "rounds of one Loop",
    "depth": "levels of sub-flow depth",
    "children": "children under one root execution",
    "tokens": "model tokens under one root execution",
    "attempt_seconds": "seconds for one attempt of a node, or for one of its recorded calls",
    "state_bytes": "bytes of state size",
    "journal_bytes": "bytes of events in one execution's journal",
    "json_depth": "levels of JSON nesting",
    "nodes": "nodes in a flow",
    "template_seconds": "seconds of time for a template",
    "code_seconds": "seconds of time for a Code node",
    "code_bytes": "bytes of memory for a Code node",
    "takeovers": "workers lost in a row on one execution",
}

WRITE_HELD = "write_held"
"""The code with which a trial stops at a write that it would make if it were asked to."""
TRIAL_STOPPED = "trial_stopped"
"""The code with which it stops at anything else that a trial does not do."""

# A child that passes one of these has used up what its whole family shares, or ends a trial. No parent may catch it.
SHARED_BY_FAMILY = frozenset({"rail_depth", "rail_children", "rail_tokens", WRITE_HELD, TRIAL_STOPPED})


class RailExceeded(Invalid):
    """An execution went past a safety rail, whose name follows `rail_` in the code, or a trial may go no further."""


@dataclass(frozen=True, kw_only=True)
class Rails:
    steps: int = 10_000
    calls: int = 100_000
    loop_rounds: int = 1_000
    depth: int = 10
    children: int = 10_000
    tokens: int = 2_000_000
    attempt_seconds: float = 300.0
    state_bytes: int = 16 * 1024 * 1024
    journal_bytes: int = 256 * 1024 * 1024
    json_depth: int = jsonvalues.MAX_DEPTH
    nodes: int = 2_000
    template_seconds: float = 2.0
    code_seconds: float = 10.0
    code_bytes: int = 256 * 1024 * 1024
    takeovers: int = 10

    @staticmethod
    def setting(rail: str) -> str:
        return f"QADRA_MAX_{rail.upper()}"

    def exceeded(self, rail: str, by: str = "") -> RailExceeded:
        limit = f"{getattr(self, rail):,}".removesuffix(".0")
        message = f"{by} went past the limit of {limit} {_MEANINGS[rail]} (safety rail {self.setting(rail)})"
        return RailExceeded(message.lstrip(), code=f"rail_{rail}")

    def clean(self, value: Any, what: str) -> Any:
        """Return a storable copy of a value for state. Raise `RailExceeded` if it is too large or too deep."""
        try:
            return jsonvalues.clean(value, max_bytes=self.state_bytes, max_depth=self.json_depth)
        except jsonvalues.TooLarge:
            raise self.exceeded("state_bytes", what) from None
        except jsonvalues.TooDeep:
            raise self.exceeded("json_depth", what) from None
