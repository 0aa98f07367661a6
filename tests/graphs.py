"""Small graphs, written as their edges: `graph("start>check check:true>end", check=node("Condition", …))`."""

from itertools import pairwise


def node(type, **data):
    return {"type": type, "data": data}


def graph(edges, **nodes):
    """A path may be chained, as in `a>b:true>c`. Unless given, `start` is a Start, `end…` an End, the rest no-ops."""
    drawn, ids = [], dict.fromkeys(nodes)
    for path in edges.split():
        stops = [stop.partition(":") for stop in path.split(">")]
        ids |= dict.fromkeys(name for name, _, _ in stops)
        for (source, _, handle), (target, _, _) in pairwise(stops):
            drawn.append({"id": f"e{len(drawn)}", "source": source, "sourceHandle": handle or None, "target": target})
    return {"nodes": [{"id": name, **(nodes.get(name) or _implied(name))} for name in ids], "edges": drawn}


def line(*nodes, output=None):
    """Start, these nodes as n1, n2…, and End."""
    named = {f"n{place}": each for place, each in enumerate(nodes, 1)}
    return graph(">".join(["start", *named, "end"]), end=node("End", output=output), **named)


def sets(**values):
    return node("SetState", values=values)


def asks(*fields, prompt="Well?", **data):
    return node("HumanInput", prompt=prompt, fields=list(fields), **data)


def when(expression):
    return node("Condition", expression=expression)


def visits(execution):
    return {name: state["visits"] for name, state in execution["node_states"].items()}


def _implied(name):
    return node("Start") if name == "start" else node("End") if name.startswith("end") else sets()


def doubling(keyword, last):
    """Return a short JSON Schema that applies `last` to a value 2**40 times."""
    levels = {f"{n}": {keyword: [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    return {"$ref": "#/$defs/0", "$defs": {**levels, "40": last}}
