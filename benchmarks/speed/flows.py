"""The flows that the measurements of speed run, and the settings that let them."""

from tests.graphs import graph, line, node, sets, when

UNLIMITED = {"QADRA_MAX_STEPS": "100000000", "QADRA_RATE_LIMIT": "1000000/min"}
ADD = sets(n="{{ n + 1 }}")
SHORT = line(ADD, ADD, ADD)
COUNTING = graph("start>add>more:true>add more:false>end", add=ADD, more=when("n < rounds"), end=node("End", output={}))
"""It has two steps to a round: one adds, and one decides whether to go on."""
MAPPING = line(node("Map", items="range(items) | list", flow=line()), output={})


def counting_input(steps, **state):
    return {"n": 0, "rounds": steps // 2, **state}
