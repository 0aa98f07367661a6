"""How much work goes through in a second, beside DBOS."""

from benchmarks.harness import clients
from benchmarks.harness.table import Line, at_least, at_most
from benchmarks.speed import with_dbos
from benchmarks.speed.flows import COUNTING, MAPPING, SHORT, UNLIMITED, counting_input


def short_executions(lab):
    """Eight clients start 1,000 executions of three steps. Qadra's also commit a Start and an End."""
    count = lab.size(1000)
    with lab.qadra(**UNLIMITED) as qadra:
        _run_many(qadra, SHORT, {"n": 0}, with_dbos.WARM_UP)
        ours, queue, http = _median_rounds(
            lab,
            lambda: _run_many(qadra, SHORT, {"n": 0}, count),
            lambda: with_dbos.queue(lab, count, 3),
            lambda: with_dbos.behind_http(lab, count, 3),
        )
    work = f"{count:,} executions of three steps, a second"
    yield at_least(f"{work}, against DBOS's queue", *_compared(ours, queue, count), 1.5)
    yield Line("The same, against DBOS behind HTTP with a token check", _compared(ours, http, count)[0])
    yield from _costs(count, {"An execution": ours, "One on DBOS's queue": queue, "One on DBOS behind HTTP": http})


def steps_of_one(lab):
    """One execution takes 4,000 steps, which are SetState and Condition in turn."""
    yield from _steps(lab, "one execution", 1, 2 * lab.size(2000), target=3)


def steps_of_many(lab):
    """A hundred executions take 200 steps each. Starting them is part of the time, and DBOS has a thread for each."""
    yield from _steps(lab, "100 executions at once", 100, 2 * lab.size(100), target=4)


def map_items(lab):
    """A Map with the default concurrency runs Start and End for 1,000 items, beside the steps of `steps_of_one`."""
    items, steps = lab.size(1000), 2 * lab.size(2000)
    with lab.qadra(**UNLIMITED) as qadra:
        _run_one(qadra, MAPPING, {"items": with_dbos.WARM_UP})
        mapped, counted = _median_rounds(
            lab,
            lambda: _run_one(qadra, MAPPING, {"items": items}),
            lambda: _run_one(qadra, COUNTING, counting_input(steps)),
        )
    item, step = mapped.seconds / items * 1000, counted.seconds / steps * 1000
    result = f"{item:.2f} ms against {step:.3f} ms: **{item / step:.1f} steps**"
    yield at_most(f"An item of a Map of {items:,}, in steps' worth of time", result, item / step, 6)
    yield from _costs(items, {"An item": mapped})


def _steps(lab, subject, executions, steps_each, target):
    def run(steps):
        if executions == 1:
            return _run_one(qadra, COUNTING, counting_input(steps))
        return _run_many(qadra, COUNTING, counting_input(steps), executions)

    with lab.qadra(**UNLIMITED) as qadra:
        run(max(2, with_dbos.WARM_UP // executions))
        ours, theirs = _median_rounds(
            lab, lambda: run(steps_each), lambda: with_dbos.steps(lab, executions, steps_each)
        )
    count = executions * steps_each
    yield at_least(f"{count:,} steps of {subject}, a second, against DBOS", *_compared(ours, theirs, count), target)
    yield from _costs(count, {"A step": ours, "One on DBOS": theirs})


def _run_one(qadra, graph, input):
    flow = qadra.api.save(graph)
    with qadra.measuring() as usage:
        qadra.complete(flow, input)
    return usage


def _run_many(qadra, graph, input, count):
    flow = qadra.api.save(graph)
    with qadra.measuring() as usage:
        clients.start_many(qadra.api, flow, count, input)
        qadra.wait_until_completed(flow, count)
    return usage


def _median_rounds(lab, *contenders):
    """The `Usage` of each contender's median round. They take turns."""
    rounds = [[measure() for measure in contenders] for _ in range(lab.rounds)]
    return [sorted(own, key=lambda usage: usage.seconds)[lab.rounds // 2] for own in zip(*rounds, strict=True)]


def _compared(ours, theirs, count):
    ratio = theirs.seconds / ours.seconds
    return f"{count / ours.seconds:,.0f} against {count / theirs.seconds:,.0f}: **{ratio:.2f} times**", ratio


def _costs(count, usages):
    return (Line(f"{subject} costs", usage.describe(count)) for subject, usage in usages.items())
