"""The size of an execution's state, kept by key so that a step pays only for what it writes."""

from collections.abc import Iterable, Mapping
from typing import Any

from flows.engine.progress import Progress
from flows.graph.keys import RESERVED
from flows.graph.rails import Rails
from flows.nodes.contract import NodeError
from qadra.core.jsonvalues import size


class StateSize:
    def __init__(self, progress: Progress, rails: Rails) -> None:
        self._rails = rails
        self._sizes = {key: _entry_size(key, value) for key, value in progress.state.items()}
        self._gathered = {node_id: size(loop.collected) for node_id, loop in progress.loops.items()}
        for node_id, visit in progress.active.items():
            if visit.results:
                self._gathered[node_id] = size(visit.results) + sum(map(size, visit.errors.values()))
        self._total = sum(self._sizes.values()) + sum(self._gathered.values())

    @property
    def total(self) -> int:
        return self._total

    def write(self, writes: Mapping[str, Any], unset: Iterable[str] = ()) -> dict[str, Any]:
        """Count a step's writes towards the size of state, and return a storable copy of them."""
        if not (writes or unset):
            return {}
        if RESERVED in writes:
            raise NodeError(f'the name "{RESERVED}" is reserved')
        clean = self._rails.clean(dict(writes), "its result")
        sizes = dict.fromkeys(unset, 0) | {key: _entry_size(key, value) for key, value in clean.items()}
        self._grow(sum(new - self._sizes.get(key, 0) for key, new in sizes.items()))
        self._sizes |= sizes
        return clean

    def gather(self, node_id: str, value: Any) -> Any:
        """Count an item of the list that a Loop or a Map is yet to write, and return a storable copy of it."""
        clean = self._rails.clean(value, "its result")
        self._grow(added := size(clean) + 1)
        self._gathered[node_id] = self._gathered.get(node_id, 0) + added
        return clean

    def release(self, node_id: str) -> None:
        self._total -= self._gathered.pop(node_id, 0)

    def _grow(self, by: int) -> None:
        if by > 0 and self._total + by > self._rails.state_bytes:
            raise self._rails.exceeded("state_bytes", "its result")
        self._total += by


def _entry_size(key: str, value: Any) -> int:
    return len(key) + 4 + size(value)


def within_limit(value: Any, rails: Rails, what: str) -> Any:
    """Return a storable copy of a value outside state, such as an input or an output, if it is not too large."""
    clean = rails.clean(value, what)
    if size(clean) > rails.state_bytes:
        raise rails.exceeded("state_bytes", what)
    return clean
