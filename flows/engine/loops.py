"""What a Loop keeps between its steps: its items, what it has collected, and the keys to put back."""

from typing import Any

from flows.engine.events import NextRound
from flows.engine.progress import Progress
from flows.engine.state_size import StateSize
from flows.graph.structure import Graph
from flows.graph.topology import BODY
from flows.nodes.contract import LoopState, Node, Round, Step


class Loops:
    def __init__(self, graph: Graph[Node], progress: Progress, state_size: StateSize) -> None:
        self._graph, self._progress, self._state_size = graph, progress, state_size
        self._writers: dict[str, dict[str, list[str]]] = {}

    def loop_state(self, node_id: str) -> LoopState | None:
        if (loop := self._progress.loops.get(node_id)) is None:
            return None
        completed = self._progress.completed_at
        stale = frozenset(
            key
            for key, writers in self._body_results(node_id).items()
            if all(completed.get(writer, 0) <= loop.began for writer in writers)
        )
        return LoopState(items=loop.items, rounds=loop.count, stale=stale, ended=loop.ended)

    def completion_fields(self, step: Step, outcome: Round) -> dict[str, Any]:
        """Return the fields of the `node_completed` event for a Loop's step."""
        loop, state = self._progress.loops.get(step.node_id), self._progress.state
        collected = [self._state_size.gather(step.node_id, value) for value in outcome.collected]
        if outcome.writes is not None:
            keys = self._graph.nodes[step.node_id].round_keys()
            saved = {} if loop else {key: state[key] for key in keys if key in state}
            next_round = NextRound(items=outcome.items, saved=saved, collected=collected)
            return {"handle": BODY, "writes": self._state_size.write(outcome.writes), "loop": next_round}
        restored, unset = self.close(step.node_id)
        result = step.done([*loop.collected, *collected] if loop else []).writes
        unset = [key for key in unset if key not in result]
        writes = self._state_size.write({**restored, **result}, unset)
        return {"handle": None if loop and loop.ended else "done", "writes": writes, "unset": unset}

    def close(self, node_id: str) -> tuple[dict[str, Any], list[str]]:
        """Return the keys to set, and those to unset, to put state back as it was before the Loop."""
        if (loop := self._progress.loops.get(node_id)) is None:
            return {}, []
        self._state_size.release(node_id)
        return loop.saved, [key for key in self._graph.nodes[node_id].round_keys() if key not in loop.saved]

    def _body_results(self, loop_id: str) -> dict[str, list[str]]:
        """Map each result key of the body that the Loop reads to the body's nodes that write it."""
        if loop_id not in self._writers:
            topology, nodes = self._graph.topology, self._graph.nodes
            body = list(topology.members(topology.body[loop_id]))
            keys = nodes[loop_id].reads() & {key for node_id in body for key in nodes[node_id].results(node_id)}
            self._writers[loop_id] = {key: [node for node in body if key in nodes[node].writes(node)] for key in keys}
        return self._writers[loop_id]
