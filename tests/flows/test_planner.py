"""Random nested programs, drawn as graphs and run in a random order, against evaluating each program directly."""

import random
from collections import Counter
from itertools import count

import pytest

from flows.engine import events, planner
from flows.engine.progress import Progress
from flows.nodes.registry import graph_of
from tests.graphs import graph, node, sets, when


class Program:
    """Each part is (first node, ways out, evaluate). A decision depends only on the node and its visit's number."""

    def __init__(self, seed):
        self.random, self.seed, self.ids = random.Random(seed), seed, count()
        self.nodes, self.edges, self.expected = {}, [], Counter()
        first, ways_out, self.evaluate = self.part(depth=4)
        self.link(["start"], first)
        self.link(ways_out, "end")
        self.random.shuffle(self.edges)

    def decide(self, node_id, visit):
        return random.Random(f"{self.seed}/{node_id}/{visit}").random() < 0.5

    def add(self, config):
        self.nodes[node_id := f"n{next(self.ids)}"] = config
        return node_id

    def link(self, ways_out, target):
        self.edges += [f"{way}>{target}" for way in ways_out]

    def visit(self, node_id):
        self.expected[node_id] += 1
        return self.decide(node_id, self.expected[node_id])

    def part(self, depth):
        kinds = [self.sequence, self.choice, self.fork, self.loop, self.cycle]
        return self.random.choice(kinds)(depth - 1) if depth and self.random.random() < 0.85 else self.step()

    def step(self):
        own = self.add(sets())
        return own, [own], lambda: self.visit(own)

    def sequence(self, depth):
        (first, between, one), (second, ways_out, two) = self.part(depth), self.part(depth)
        self.link(between, second)
        return first, ways_out, lambda: (one(), two())

    def choice(self, depth):
        own, ways_out, arms = self.add(when("true")), [], {}
        for handle in ("true", "false"):
            if self.random.random() < 0.3:
                ways_out.append(f"{own}:{handle}")
                arms[handle == "true"] = lambda: None
            else:
                first, out, arms[handle == "true"] = self.part(depth)
                self.link([f"{own}:{handle}"], first)
                ways_out += out
        return own, ways_out, lambda: arms[self.visit(own)]()

    def fork(self, depth):
        own, arms = self.add(sets()), [self.part(depth) for _ in range(self.random.randint(2, 3))]
        for first, _, _ in arms:
            self.link([own], first)
        ways_out = [way for _, out, _ in arms for way in out]
        return own, ways_out, lambda: (self.visit(own), [evaluate() for _, _, evaluate in arms])

    def loop(self, depth):
        own = self.add(node("Loop", items=[], item_key=f"item{next(self.ids)}", index_key=f"at{next(self.ids)}"))
        first, out, body = self.part(depth)
        self.link([f"{own}:body"], first)
        self.link([way for way in out if self.random.random() < 0.5], own)

        def evaluate():
            while self.visit(own):
                body()

        return own, [f"{own}:done"], evaluate

    def cycle(self, depth):
        top, (first, out, body), again = self.add(sets()), self.part(depth), self.add(when("true"))
        self.link([top], first)
        self.link(out, again)
        self.link([f"{again}:true"], top)

        def evaluate():
            while (self.visit(top), body(), self.visit(again))[-1]:
                pass

        return top, [f"{again}:false"], evaluate


def simulate(program):
    flow = graph_of(graph(" ".join(program.edges), **program.nodes))
    assert not flow.errors
    progress = Progress()
    progress.apply(events.FlowStarted(input={}, start=flow.start, node_ids=flow.node_ids))
    while True:
        for node_id in planner.plan(flow, progress):
            progress.apply(
                events.NodeStarted(node_id=node_id, visit=progress.node_states[node_id]["visits"] + 1, attempt=1)
            )
        if not progress.active:
            return {node_id: state["visits"] for node_id, state in progress.node_states.items() if state["visits"]}
        node_id, visit = program.random.choice(list(progress.active.items()))
        handles = flow.nodes[node_id].handles() or (None,)
        handle = handles[0] if program.decide(node_id, visit.number) else handles[-1]
        going_on = events.NextRound() if handle == "body" else None
        after = planner.follow(flow, node_id, handle, visit.rounds)
        progress.apply(
            events.NodeCompleted(node_id=node_id, visit=visit.number, handle=handle, next=after, loop=going_on)
        )


@pytest.mark.parametrize("batch", range(4))
def test_the_planner_agrees_with_direct_evaluation(batch):
    for seed in range(batch * 150, (batch + 1) * 150):
        program = Program(seed)
        program.evaluate()
        assert simulate(program) == {"start": 1, "end": 1, **program.expected}, f"seed {seed}: {program.edges}"
