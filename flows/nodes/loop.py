from collections import ChainMap
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, Self

from pydantic import Field, model_validator

from flows.graph.keys import Key
from flows.graph.spec import Handle, TemplateUse
from flows.graph.templates import Expression, Integer, Scope
from flows.graph.templates.needs import TRIAL_RAILS
from flows.graph.topology import BODY
from flows.nodes.contract import LoopState, Node, NodeError, Round, Step
from qadra.core.errors import QadraError


class Loop(Node):
    """Runs its body once for each item, or while something holds.

    A round ends when all that it started has finished, so the body needs no edge back. When the Loop is done, its
    item and index keys go back to what they were.
    """

    category = "Logic"
    keywords = ("for", "while", "iterate", "repeat")
    self_contained = True
    part = "loop"
    fixed_handles = (BODY, "done")
    headline = ("items", "while")
    result = "the collected list"

    items: Expression | None = Field(None, description="A list. It is read once, before the first round.")
    while_: Expression | None = Field(
        None, alias="while", description="Tested before each round, with that round's item and index."
    )
    collect: Expression | None = Field(
        None, description="Added to the result after each round. Results of body nodes that did not run are not set."
    )
    item_key: Key = Field("item", description="Holds the round's item.")
    index_key: Key = Field("index", description="Holds the round's number, from 0.")
    max_iterations: Integer | None = Field(
        None, description="Fail if more rounds than this are needed. To stop quietly, use `while: index < 3`."
    )

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.items is None and self.while_ is None:
            raise ValueError('it needs "items", "while" or both')
        if self.item_key == self.index_key:
            raise ValueError("item_key and index_key must differ")
        return self

    def round_keys(self) -> tuple[str, ...]:
        return (self.item_key, self.index_key) if self.items else (self.index_key,)

    def template_uses(self) -> Iterator[TemplateUse]:
        return (replace(use, after_round=use.option == "collect") for use in super().template_uses())

    def local_names(self, option: str) -> frozenset[str]:
        return frozenset(self.round_keys() if option == "while" else ())

    def keys_by_handle(self, node_id: str) -> dict[Handle, Collection[str]]:
        proven = self.while_.proven_keys() if self.while_ else {}
        at_the_end = () if self.items else proven[False].difference(self.round_keys())
        return {BODY: {*self.round_keys(), *proven.get(True, ())}, "done": {*self.writes(node_id), *at_the_end}}

    def has_first_round(self) -> bool:
        tests = (test for test in (self.items, self.while_) if test)
        if not all(test.names <= set(self.round_keys() if test is self.while_ else ()) for test in tests):
            return False
        try:
            items = self.items.as_list(Scope({}, TRIAL_RAILS)) if self.items else [None]
            first = {self.item_key: items[0], self.index_key: 0} if items else None
            return first is not None and (not self.while_ or self.while_.holds(Scope(first, TRIAL_RAILS)))
        except QadraError:
            return False

    def run(self, step: Step) -> Round:
        if step.loop and step.loop.ended:
            return Round(writes=None)
        if step.loop:
            return self._round(step, step.loop.items, step.loop.rounds, self._collected(step, step.loop))
        items = self.items.as_list(step.scope) if self.items else None
        if items and not self.while_:
            self._check_rounds(step, len(items))  # before any round has had an effect
        return replace(self._round(step, items, 0, []), items=items)

    def _collected(self, step: Step, loop: LoopState) -> list[Any]:
        if self.collect is None:
            return []
        names = step.scope.names
        fresh = {name: names[name] for name in self.collect.names - loop.stale if name in names}
        return [self.collect.evaluate(replace(step.scope, names=fresh))]

    def _round(self, step: Step, items: list[Any] | None, index: int, collected: list[Any]) -> Round:
        if items is not None and index >= len(items):
            return Round(writes=None, collected=collected)
        writes = {self.index_key: index} if items is None else {self.item_key: items[index], self.index_key: index}
        next_names = ChainMap(writes, step.scope.names)  # type: ignore[arg-type]
        if self.while_ and not self.while_.holds(replace(step.scope, names=next_names)):
            return Round(writes=None, collected=collected)
        self._check_rounds(step, index + 1)
        return Round(writes=writes, collected=collected)

    def _check_rounds(self, step: Step, rounds: int) -> None:
        if self.max_iterations and rounds > (limit := self.max_iterations.render(step.scope)):
            raise NodeError(f"the Loop needs more rounds than its max_iterations of {limit}")
        if rounds > step.scope.rails.loop_rounds:
            raise step.scope.rails.exceeded("loop_rounds")
