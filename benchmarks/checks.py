"""Time the search for a flow's warnings beside its parsing, on graphs of several shapes and sizes.

python -m benchmarks.checks
"""

import os
import time
from collections.abc import Callable
from typing import Any

import django

from tests.graphs import graph, node, sets, when

SIZES = (500, 2000)


def _reader(place: int) -> dict[str, Any]:
    return sets(**{f"v{place}": f"{{{{ v{max(place - 2, 0)} }}}}"})


def _flow(edges: list[str], nodes: dict[str, Any]) -> dict[str, Any]:
    return graph(" ".join(edges), start=node("Start", inputs=["v0"]), **nodes)


def chain(size: int) -> dict[str, Any]:
    nodes = {f"n{place}": _reader(place) for place in range(size - 2)}
    return _flow([">".join(["start", *nodes, "end"])], nodes)


def diamonds(size: int) -> dict[str, Any]:
    """Choices in a row. One arm of each forks."""
    last = size // 3 - 1
    edges, nodes = ["start>c0", f"c{last}:true>end c{last}:false>end"], {f"c{last}": when("v0")}
    for n in range(last):
        nodes |= {f"c{n}": when("v0"), f"a{n}": _reader(2 * n), f"b{n}": _reader(2 * n + 1)}
        edges.append(f"c{n}:true>a{n}>c{n + 1} c{n}:true>b{n}>c{n + 1} c{n}:false>b{n}")
    return _flow(edges, nodes)


def ladder(size: int) -> dict[str, Any]:
    """Two parallel chains with rungs, so that every node is a join of branches that part at Start."""
    rungs = size // 2 - 1
    nodes = {f"{side}{n}": _reader(2 * n + (side == "b")) for n in range(rungs) for side in "ab"}
    edges = [f"{one}{n}>{other}{n + 1}" for n in range(rungs - 1) for one in "ab" for other in "ab"]
    return _flow(["start>a0 start>b0", *edges, f"a{rungs - 1}>end"], nodes)


def measure(shape: Callable[[int], dict[str, Any]], size: int) -> tuple[float, float]:
    """Return the least CPU time of three to parse the graph, and to find its warnings."""
    from django.conf import settings

    from flows.graph.parser import read_graph
    from flows.graph.templates import syntax
    from flows.nodes.registry import node_types

    data, parsing, checking = shape(size), [], []
    for _ in range(3):
        syntax.parse.cache_clear()
        began = time.process_time()
        parsed = read_graph(data, node_types(), settings.QADRA_RAILS)
        parsing.append(time.process_time() - began)
        assert all(problem.severity == "warning" for problem in parsed.problems)
        checking.append(time.process_time() - began - parsing[-1])
    return min(parsing), min(checking)


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
    django.setup()
    for shape in (chain, diamonds, ladder):
        (_, small), (parsing, large) = (measure(shape, size) for size in SIZES)
        growth = f"{large / small:.1f} times that of {SIZES[0]}"
        print(f"{shape.__name__}: {SIZES[1]} nodes in {large:.2f} s, {growth}, {large / parsing:.1f} times parsing")
