"""Running cases, and saying how what happened differs from what they expect."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any

from pydantic import Field

from flows.engine.creation import Snapshot
from flows.engine.progress import Progress
from flows.services.cases.format import ARROW, FAILED, Case, Expected
from flows.services.cases.runner import CaseRunner, Stalled
from qadra.core import jsonvalues
from qadra.core.errors import Invalid
from qadra.core.schemas import ResponseModel

SECONDS = 60
"""For all the cases of one run."""
MAX_DIFFERENCES = 20
GLIMPSE = 200

_ABSENT = object()


class Difference(ResponseModel):
    place: str = Field(description="`input`, `path`, `status`, `error`, or a place in the output, as `output.total`.")
    node_id: str | None = None
    message: str


class CaseResult(ResponseModel):
    name: str
    source: str
    passed: bool
    differences: list[Difference]


class CaseReport(ResponseModel):
    passed: bool
    results: list[CaseResult]


def run(snapshot: Snapshot, cases: Sequence[Case]) -> CaseReport:
    if not cases:
        raise Invalid(f'"{snapshot.name}" has no cases; save an execution as a test first')
    snapshot.graph  # noqa: B018 - a flow with errors is refused, rather than failing each case
    deadline, results = time.monotonic() + SECONDS, []
    for case in cases:
        found = list(islice(differences(snapshot, case, deadline), MAX_DIFFERENCES))
        results.append(CaseResult(name=case.name, source=case.source, passed=not found, differences=found))
    return CaseReport(passed=all(each.passed for each in results), results=results)


def differences(snapshot: Snapshot, case: Case, deadline: float) -> Iterator[Difference]:
    runner, expect = CaseRunner(case, deadline=deadline), case.expect
    try:
        progress = runner.run(snapshot)
    except Invalid as error:
        yield Difference(place="input", message=f"the input is refused: {error.message}")
    except Stalled as stall:
        yield from _of_path(expect.path and expect.path[: len(runner.path)], runner.path)
        yield _at_node(stall.name, stall.why)
    else:
        yield from _of_path(expect.path, runner.path)
        yield from _of_ending(expect, progress)


def accept(snapshot: Snapshot, case: Case) -> Case:
    """The case, expecting what the flow now does with it. One that cannot run to an end stays as it is."""
    runner = CaseRunner(case, deadline=time.monotonic() + SECONDS)
    try:
        progress = runner.run(snapshot)
    except (Invalid, Stalled):
        return case
    ignored = {"ignore": case.expect.ignore} if case.expect.ignore else {}
    return case.model_copy(update={"expect": expected(progress, runner.path).model_copy(update=ignored)})


def expected(ended: Progress, path: list[str]) -> Expected:
    ending = {"output": ended.output} if ended.error is None else {"error": ended.error}
    return Expected.model_validate({"status": ended.status.value, "path": path, **ending})


def _of_path(wanted: list[str] | None, path: list[str]) -> Iterator[Difference]:
    """Only where they first part, since the rest follows from that."""
    parting = next(((one, other) for one, other in zip_longest(wanted or [], path) if one != other), None)
    if wanted is None or parting is None:
        return
    (name, _, handle), (ran, _, took) = ((each or "").partition(ARROW) for each in parting)
    if name == ran:
        yield _at_node(name, f"{_way(took)}, but in the case it {_way(handle)}")
    elif ran:
        yield _at_node(ran, f'ran, where the case has "{name}"' if name else "ran, after the case's path had ended")
    else:
        yield _at_node(name, "did not run")


def _way(handle: str) -> str:
    return "failed" if handle == FAILED else f'took "{handle}"' if handle else "went the ordinary way"


def _of_ending(expect: Expected, ended: Progress) -> Iterator[Difference]:
    if ended.status != expect.status:
        cause = f": {ended.error}" if ended.error else ""
        yield Difference(place="status", message=f"expected {expect.status}, but it {ended.status}{cause}")
        return
    for place in ("error", "output"):
        if (wanted := getattr(expect, place)) is not None:
            yield from _of_value(place, wanted, getattr(ended, place), frozenset(expect.ignore))


def _of_value(place: str, wanted: Any, got: Any, ignore: frozenset[str]) -> Iterator[Difference]:
    if place in ignore:
        return
    if isinstance(wanted, dict) and isinstance(got, dict):
        for key in wanted | got:
            yield from _of_value(f"{place}.{key}", wanted.get(key, _ABSENT), got.get(key, _ABSENT), ignore)
    elif isinstance(wanted, list) and isinstance(got, list):
        for index, (one, other) in enumerate(zip_longest(wanted, got, fillvalue=_ABSENT)):
            yield from _of_value(f"{place}[{index}]", one, other, ignore)
    elif wanted != got or isinstance(wanted, bool) != isinstance(got, bool):
        one, other = _glimpses(wanted, got)
        yield Difference(place=place, message=f"{place}: expected {one}, got {other}")


def _glimpses(*values: Any) -> list[str]:
    """Long values are shown from a little before where they first differ."""
    texts = ["nothing" if value is _ABSENT else jsonvalues.dumps(value, spaced=True) for value in values]
    shared = next((place for place, pair in enumerate(zip_longest(*texts)) if pair[0] != pair[1]), 0)
    first = shared - 40 if shared > GLIMPSE - 40 else 0
    return ["…" * bool(first) + text[first : first + GLIMPSE] + "…" * (len(text) > first + GLIMPSE) for text in texts]


def _at_node(name: str, what: str) -> Difference:
    return Difference(place="path", node_id=name, message=f'node "{name}" {what}')
