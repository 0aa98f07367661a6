"""What one durable step costs. A figure is the median of the rounds, in which the things compared take turns."""

import random
from functools import partial
from statistics import median

from benchmarks.harness import apart
from benchmarks.harness.table import Line
from benchmarks.speed import peers, with_dbos
from benchmarks.speed.flows import ADD, COUNTING, MAPPING, UNLIMITED, counting_input
from tests.graphs import line

BALLAST = random.Random(0).randbytes(500_000).hex()


def medians(lab, **contenders):
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(lab.rounds)]
    return {name: median(each[name] for each in rounds) for name in contenders}


def beside_peers(lab):
    steps, database = 2 * lab.size(1000), lab.postgres.new_database
    with lab.qadra(**UNLIMITED) as qadra:
        flow = qadra.api.save(COUNTING)
        qadra.complete(flow, counting_input(peers.WARM_UP))
        small = medians(
            lab,
            Qadra=lambda: steps / qadra.seconds(flow, counting_input(steps)),
            DBOS=lambda: steps / with_dbos.steps(lab, 1, steps).seconds,
            LangGraph=lambda: apart.call(peers.langgraph_steps, database(), steps),
            bare=lambda: apart.call(peers.bare_commits, database(), steps),
            large=lambda: steps / qadra.seconds(flow, counting_input(steps, ballast=BALLAST)),
        )
    ratio = small["Qadra"] / max(small["DBOS"], small["LangGraph"])
    rates = ", ".join(f"{name} {small[name]:,.0f}" for name in ("Qadra", "DBOS", "LangGraph"))
    yield Line(
        f"{steps:,} small steps, in steps a second",
        f"{rates}, a bare commit {small['bare']:,.0f}: {ratio:.2f} times the better peer",
    )
    dbos = steps / with_dbos.steps(lab, 1, steps, BALLAST).seconds
    langgraph = apart.call(peers.langgraph_steps, database(), few := lab.size(100), BALLAST)
    kept = f"{small['large']:,.0f}, {small['large'] / small['Qadra']:.2f} of its rate"
    yield Line(
        "The same with 1 MB of state left alone",
        f"Qadra {kept}; DBOS {dbos:,.0f}; LangGraph {langgraph:,.0f} (over {few} steps)",
    )


def growth(lab):
    with lab.qadra(**UNLIMITED) as qadra:
        counting, mapping = qadra.api.save(COUNTING), qadra.api.save(MAPPING)
        for work, few, seconds in (
            ("steps", lab.size(1000), lambda size: qadra.seconds(counting, counting_input(size))),
            ("items of a Map", lab.size(100), lambda size: qadra.seconds(mapping, {"items": size})),
            ("nodes in a graph", lab.size(100, 3), lambda size: qadra.seconds(line(*[ADD] * (size - 2)), {"n": 0})),
        ):
            took = medians(lab, few=partial(seconds, few), many=partial(seconds, few * 10))
            small, large = took["few"] / few * 1000, took["many"] / few * 100
            yield Line(
                f"{few * 10:,} {work} against {few:,}",
                f"{large:.2f} ms each against {small:.2f} ms: {large / small:.2f} times",
            )
