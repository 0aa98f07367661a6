"""The seed from which a step's idempotency keys derive.

That is its execution's seed, but for a retry of failed items. There the steps after the Map carry other data than they
did, so the execution gets a new seed, and the Map and the steps that did not follow from it keep the one that they had.
"""

from collections.abc import Mapping
from copy import copy
from typing import Any
from uuid import UUID, uuid5

from flows.engine import creation
from flows.engine.events import EarlierSeeds
from flows.models import Execution


def earlier_seed(seeds: EarlierSeeds, node_id: str, visit: int) -> UUID | None:
    return next((seed for seed, visits in seeds.items() if visit <= visits.get(node_id, 0)), None)


def child_fields(
    parent: Execution, seeds: EarlierSeeds, node_id: str, visit: int, index: int, earlier_waits: int = 0
) -> dict[str, Any]:
    """Return what `creation.child_fields` does, with a seed that derives from the step's."""
    if seed := earlier_seed(seeds, node_id, visit):
        parent = copy(parent)
        parent.seed = seed
    return creation.child_fields(parent, node_id, visit, index, earlier_waits)


def renewed(seed: UUID, seeds: EarlierSeeds, kept: Mapping[str, int]) -> tuple[UUID, EarlierSeeds]:
    """Return a new seed, and the earlier ones. `kept` has the last visit to each node that keeps its keys."""
    earlier: EarlierSeeds = {}
    for node_id, last in kept.items():
        covered = 0
        for old, visits in (*seeds.items(), (seed, kept)):
            if (through := min(visits.get(node_id, 0), last)) > covered:
                earlier.setdefault(old, {})[node_id] = covered = through
    return uuid5(seed, "failed items"), {old: earlier[old] for old in (*seeds, seed) if old in earlier}
