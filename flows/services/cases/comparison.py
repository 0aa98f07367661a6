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

TIMEOUT = 60
"""The time limit, in seconds, for all the cases of one run."""
MAX_DIFFERENCES = 20
EXCERPT = 200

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
    deadline, results = time.monotonic() + TIMEOUT, []
    for case in cases:
        found = list(islice(differences(snapshot, case, deadline), MAX_DIFFERENCES))
        results.append(CaseResult(name=case.name, source=case.source, passed=not found, differences=found))
    return CaseReport(passed=all(result.passed for result in results), results=results)


def differences(snapshot: Snapshot, case: Case, deadline: float) -> Iterator[Difference]:
    runner, expect = CaseRunner(case, deadline=deadline), case.expect
    try:
        progress = runner.run(snapshot)
    except Invalid as error:
        yield Difference(place="input", message=f"the input is refused: {error.message}")
    except Stalled as stall:
        yield from _compare_paths(expect.path and expect.path[: len(runner.path)], runner.path)
        yield _at_node(stall.name, stall.why)
    else:
        yield from _compare_paths(expect.path, runner.path)
        yield from _compare_endings(expect, progress)


def accept(snapshot: Snapshot, case: Case) -> Case:
    """Return the case, updated to expect what the flow now does. A case that cannot run to an end is unchanged."""
    runner = CaseRunner(case, deadline=time.monotonic() + TIMEOUT)
    try:
        progress = runner.run(snapshot)
    except (Invalid, Stalled):
        return case
    ignored = {"ignore": case.expect.ignore} if case.expect.ignore else {}
    return case.model_copy(update={"expect": expected(progress, runner.path).model_copy(update=ignored)})


def expected(ended: Progress, path: list[str]) -> Expected:
    ending = {"output": ended.output} if ended.error is None else {"error": ended.error}
    return Expected.model_validate({"status": ended.status.value, "path": path, **ending})


def _compare_paths(wanted: list[str] | None, path: list[str]) -> Iterator[Difference]:
    """Yield only the first difference between two paths, since the rest follows from it."""
    mismatch = next(((one, other) for one, other in zip_longest(wanted or [], path) if one != other), None)
    if wanted is None or mismatch is None:
        return
    (name, _, handle), (ran, _, took) = ((entry or "").partition(ARROW) for entry in mismatch)
    if name == ran:
        yield _at_node(name, f"{_describe_handle(took)}, but in the case it {_describe_handle(handle)}")
    elif ran:
        yield _at_node(ran, f'ran, where the case has "{name}"' if name else "ran, after the case's path had ended")
    else:
        yield _at_node(name, "did not run")


def _describe_handle(handle: str) -> str:
    return "failed" if handle == FAILED else f'took "{handle}"' if handle else "went the ordinary way"


def _compare_endings(expect: Expected, ended: Progress) -> Iterator[Difference]:
    if ended.status != expect.status:
        cause = f": {ended.error}" if ended.error else ""
        yield Difference(place="status", message=f"expected {expect.status}, but it {ended.status}{cause}")
        return
    for place in ("error", "output"):
        if (wanted := getattr(expect, place)) is not None:
            yield from _compare_values(place, wanted, getattr(ended, place), frozenset(expect.ignore))


def _compare_values(place: str, wanted: Any, got: Any, ignore: frozenset[str]) -> Iterator[Difference]:
    if place in ignore:
        return
    if isinstance(wanted, dict) and isinstance(got, dict):
        for key in wanted | got:
            yield from _compare_values(f"{place}.{key}", wanted.get(key, _ABSENT), got.get(key, _ABSENT), ignore)
    elif isinstance(wanted, list) and isinstance(got, list):
        for index, (one, other) in enumerate(zip_longest(wanted, got, fillvalue=_ABSENT)):
            yield from _compare_values(f"{place}[{index}]", one, other, ignore)
    elif wanted != got or isinstance(wanted, bool) != isinstance(got, bool):
        one, other = _excerpts(wanted, got)
        yield Difference(place=place, message=f"{place}: expected {one}, got {other}")


def _excerpts(*values: Any) -> list[str]:
    """Return each value as short text. Long values are shown from a little before where they first differ."""
    texts = ["nothing" if value is _ABSENT else jsonvalues.dumps(value, spaced=True) for value in values]
    shared = next((index for index, pair in enumerate(zip_longest(*texts)) if pair[0] != pair[1]), 0)
    first = shared - 40 if shared > EXCERPT - 40 else 0
    return ["…" * bool(first) + text[first : first + EXCERPT] + "…" * (len(text) > first + EXCERPT) for text in texts]


def _at_node(name: str, what: str) -> Difference:
    return Difference(place="path", node_id=name, message=f'node "{name}" {what}')
