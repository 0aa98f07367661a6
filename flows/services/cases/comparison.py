"""Running cases, and saying how what happened differs from what they expect."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any

from pydantic import Field

from flows.engine.creation import Snapshot
from flows.engine.progress import Progress
from flows.services.cases import sent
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
    place: str = Field(description="`input`, `path`, `status`, `error`, `sent`, or a place such as `output.total`.")
    node_id: str | None = None
    message: str


class CaseResult(ResponseModel):
    name: str
    source: str
    passed: bool
    differences: list[Difference]
    changes: list[sent.Change] = Field(description="What nodes would now send otherwise. Only `strict` fails for it.")
    ignored: list[str] = Field(description="The places that the case does not check.")


class CaseReport(ResponseModel):
    passed: bool
    results: list[CaseResult]


def run(snapshot: Snapshot, cases: Sequence[Case], *, strict: bool = False, earlier: Any = None) -> CaseReport:
    """Replay cases. One that has no record of what was sent is compared with what the graph `earlier` would send."""
    if not cases:
        raise Invalid(f'"{snapshot.name}" has no cases; save an execution as a test first')
    snapshot.graph  # noqa: B018 - a flow with errors is refused, rather than failing each case
    deadline, results = time.monotonic() + TIMEOUT, []
    for case in cases:
        if not case.sent and earlier not in (None, snapshot.flow_data):
            case = with_sent(Snapshot(name=snapshot.name, flow_data=earlier), case, deadline)
        results.append(_result(snapshot, CaseRunner(case, deadline=deadline), strict=strict))
    return CaseReport(passed=all(result.passed for result in results), results=results)


def _result(snapshot: Snapshot, runner: CaseRunner, *, strict: bool) -> CaseResult:
    case, found = runner.case, list(islice(differences(snapshot, runner), MAX_DIFFERENCES))
    changes = list(islice(sent.changes(case.sent, runner.sent), MAX_DIFFERENCES))
    if strict and runner.sent and not case.sent:
        message = "the case has no record of what was sent; add one with `qadra flow test --strict --update`"
        found.append(Difference(place="sent", message=message))
    return CaseResult(
        name=case.name,
        source=case.source,
        passed=not (found or (strict and changes)),
        differences=found,
        changes=changes,
        ignored=case.expect.ignore,
    )


def with_sent(snapshot: Snapshot, case: Case, deadline: float) -> Case:
    """Return the case with what the flow's nodes send in it. Of an option that varies, it has the template."""

    def replayed(unfilled: dict[str, list[str]]) -> sent.Sent:
        runner = CaseRunner(case.model_copy(update={"unfilled": unfilled}), deadline=deadline)
        with suppress(Invalid, Stalled):
            runner.run(snapshot)
        return runner.sent

    if not (first := replayed({})):
        return case
    unfilled = sent.varying(first, replayed({}))
    record = {"sent": replayed(unfilled), "unfilled": unfilled} if unfilled else {"sent": first}
    return Case.model_validate({key: value for key, value in case.as_json().items() if key != "unfilled"} | record)


def differences(snapshot: Snapshot, runner: CaseRunner) -> Iterator[Difference]:
    expect = runner.case.expect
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
    case = case.model_copy(update={"expect": expected(progress, runner.path).model_copy(update=ignored)})
    return with_sent(snapshot, case, runner.deadline)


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
