"""Random flows are checked, and then run by the real driver on every input. The two must agree."""

import math
import random
from itertools import count, product

import pytest

from flows.engine.creation import Snapshot
from flows.models import Flow
from flows.services.cases.format import Case
from flows.services.cases.runner import CaseRunner
from tests.graphs import graph, node, sets, when

FLOWS = 50
MAX_CHOICES = 4
READS = (
    *["x"] * 6,
    *("x + y", "x | default(y)", "x if x is defined else y", "x | default(0)", "x is defined and x > 0"),
    *("maybe", "error", "item"),
)


class RandomFlow:
    """Nodes that set `x` and `y`, choices that each have an input of their own, and one node that reads."""

    def __init__(self, seed, read=None):
        self.random, self.ids = random.Random(seed), count()
        self.nodes, self.edges, self.choices = {}, [], []
        self.read = read or self.random.choice(READS)
        if seed % 2:
            first, ways_out = self.part(depth=3)
            self.link(["start"], first)
            self.link(ways_out, last := self.add(sets()))
            self.link([last], "end")
        else:
            self.tangle()
        self.random.shuffle(self.edges)
        readers = [name for name, config in self.nodes.items() if config["type"] in ("SetState", "Loop")]
        self.reader = self.random.choice([*readers, readers[-1], readers[-1]])
        if "values" in (options := self.nodes[self.reader]["data"]):
            options["values"]["read"] = f"{{{{ {self.read} }}}}"
        else:
            options["collect"] = self.read

    def flow_data(self):
        inputs = [{"name": name, "type": "integer"} for name in self.choices]
        start = node("Start", inputs=[*inputs, {"name": "maybe", "required": False}])
        return graph(" ".join(self.edges), start=start, **self.nodes)

    def add(self, config):
        self.nodes[node_id := f"n{next(self.ids)}"] = config
        return node_id

    def link(self, ways_out, target):
        self.edges += [f"{way}>{target}" for way in ways_out]

    def new_choice(self):
        self.choices.append(f"choice{len(self.choices)}")
        return self.choices[-1]

    def writes(self):
        return {name: 1 for name in "xy" if self.random.random() < 0.35}

    def step(self):
        own = self.add(sets(**self.writes()))
        return own, [own]

    def decision(self):
        """A node with two ways out: a Condition, or one that sets variables unless it fails."""
        if self.random.random() < 0.7:
            own = self.add(when(f"{self.new_choice()} == 1"))
            return own, [f"{own}:true", f"{own}:false"]
        own = self.add(sets(ratio=f"{{{{ 1 / {self.new_choice()} }}}}", **self.writes()))
        return own, [own, f"{own}:error"]

    def tangle(self):
        """Any graph without a cycle: each node is joined to one or more of the ways out before it."""
        ways, needed = ["start"], []
        for _ in range(self.random.randint(4, 10)):
            may_choose = len(self.choices) < MAX_CHOICES and self.random.random() < 0.35
            own, ways_out = self.decision() if may_choose else self.step()
            self.link(self.random.sample(ways[-5:], min(len(ways), self.random.randint(1, 3))), own)
            ways += ways_out
            needed += [way for way in ways_out if way.endswith(":error")]
        self.link(dict.fromkeys([*needed, *self.random.sample(ways, 2), ways[-1]]), last := self.add(sets()))
        self.link([last], "end")

    def part(self, depth):
        kinds = [self.sequence, self.sequence, self.fork]
        kinds += [self.choice, self.choice, self.loop, self.cycle] if len(self.choices) < MAX_CHOICES else []
        return self.random.choice(kinds)(depth - 1) if depth and self.random.random() < 0.85 else self.step()

    def sequence(self, depth):
        (first, between), (second, ways_out) = self.part(depth), self.part(depth)
        self.link(between, second)
        return first, ways_out

    def choice(self, depth):
        (own, arms), ways_out = self.decision(), []
        for arm in arms:
            first, out = self.part(depth)
            self.link([arm], first)
            ways_out += out if arm == arms[0] or self.random.random() < 0.8 else []
        return own, ways_out

    def fork(self, depth):
        (own, _), arms = self.step(), [self.part(depth), self.part(depth)]
        for first, _ in arms:
            self.link([own], first)
        return own, [way for _, out in arms for way in out]

    def loop(self, depth):
        items = self.random.choice([[1, 2], None, None]) or f"range({self.new_choice()} * 2)"
        is_first = not any(config["type"] == "Loop" for config in self.nodes.values())
        keys = {} if is_first else {"item_key": f"item{next(self.ids)}", "index_key": f"index{next(self.ids)}"}
        own = self.add(node("Loop", items=items, **keys))
        first, out = self.part(depth)
        self.link([f"{own}:body"], first)
        self.link([way for way in out if self.random.random() < 0.5], own)
        return own, [f"{own}:done"]

    def cycle(self, depth):
        turns = f"turns{next(self.ids)}"
        top = self.add(sets(**{turns: f"{{{{ ({turns} | default(0)) + 1 }}}}"}))
        (first, out), again = self.part(depth), self.add(when(f"{turns} < 2"))
        self.link([top], first)
        self.link(out, again)
        self.link([f"{again}:true"], top)
        return top, [f"{again}:false"]


class HurriedRunner(CaseRunner):
    """Of the nodes that could go next, it takes one on the way to the reader, so that the reader wins each race."""

    def is_next(self, name, prefix):
        return name in self.hurried


def errors_of_every_run(flow, snapshot):
    topology = snapshot.graph.topology
    on_the_way = topology.upstream[flow.reader] | topology.body.get(flow.reader, 0)
    for values in product((0, 1), repeat=len(flow.choices)):
        runner = HurriedRunner(Case(name="run", input=dict(zip(flow.choices, values, strict=True))), deadline=math.inf)
        runner.hurried = set(topology.members(on_the_way))
        progress = runner.run(snapshot)
        yield f"{progress.error} {progress.node_states[flow.reader].get('error')}"


@pytest.mark.parametrize("batch", range(4))
def test_a_flow_has_a_warning_just_if_some_run_of_it_fails_so(batch):
    verdicts = []
    for seed in range(batch * FLOWS, (batch + 1) * FLOWS):
        flow = RandomFlow(seed)
        snapshot = Snapshot.from_flow(Flow(name="random", flow_data=flow.flow_data()))
        warned = any(problem.field for problem in snapshot.graph.problems if problem.node_id == flow.reader)
        fails = any("is not set" in error for error in errors_of_every_run(flow, snapshot))
        assert warned == fails, f"seed {seed}: {flow.reader} reads {flow.read}; {flow.edges} {flow.nodes}"
        verdicts.append(warned)
    assert FLOWS / 4 < sum(verdicts) < FLOWS * 3 / 4


def test_a_flow_has_a_warning_just_if_some_run_of_it_reaches_no_end():
    verdicts = []
    for seed in range(FLOWS):
        flow = RandomFlow(seed, read="0")
        snapshot = Snapshot.from_flow(Flow(name="random", flow_data=flow.flow_data()))
        warned = any("leads nowhere, so an execution fails" in problem.message for problem in snapshot.graph.problems)
        assert warned == any("without reaching an End" in error for error in errors_of_every_run(flow, snapshot)), seed
        verdicts.append(warned)
    assert FLOWS / 10 < sum(verdicts) < FLOWS * 9 / 10
