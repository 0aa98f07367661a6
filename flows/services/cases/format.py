"""A case, as a flow's file and the API hold it.

A node is named by its id. One in an inline graph is named by the path to it, such as `each[2]/lookup`.
"""

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool, StringConstraints

from flows.engine import events
from qadra.core.schemas import RequestModel, StrictRequestModel

MAX_CASES = 200
ARROW, FAILED = " -> ", "(failed)"

CaseName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class CaseModel(StrictRequestModel):
    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class RecordedCall(CaseModel):
    """What one of a node's recorded calls gave, such as a model's turn or a tool's call."""

    result: Any = None
    error: str | None = Field(None, description="The call failed with this message.")
    code: str = "node_failed"


class RecordedResult(CaseModel):
    """What one attempt of a node that reaches outside gave."""

    result: Any = Field(None, description="Goes under the node's output key.")
    writes: dict[str, Any] = Field({}, description="Other keys of state that it set.")
    handle: str | None = None
    error: str | None = Field(None, description="The attempt failed with this message.")
    fatal: StrictBool = Field(False, description="No retry or error handle applies to the error.")
    final: StrictBool = Field(False, description="No retry applies to the error, but the error handle does.")
    status: int | None = Field(None, description="With `error`, the status of the reply: `error.status`.")
    body: Any = Field(None, description="With `status`, the body of the reply: `error.body`.")
    calls: dict[str, RecordedCall] | None = Field(
        None, description="In place of a result, for an agent or a paged request: its calls by key, to run it on."
    )


class Expected(CaseModel):
    status: Literal["completed", "failed"] = "completed"
    path: list[str] | None = Field(None, description="The steps as they finish: `node`, or `node -> handle`.")
    output: dict[str, Any] | None = None
    error: str | None = None
    ignore: list[str] = Field([], description="Places that differ each time, such as `output.sent_at`.")


class Case(CaseModel):
    name: CaseName
    source: Literal["recorded", "made_up"] = "made_up"
    note: str = Field("", max_length=2000)
    input: dict[str, Any] = {}
    qadra: dict[Literal["now", "user", "execution_id"], str | None] = Field({}, description="For templates.")
    answers: dict[str, list[dict[str, Any] | None]] = Field({}, description="For each question. Null: it expires.")
    results: dict[str, list[RecordedResult]] = Field({}, description="For each node that reaches outside, in order.")
    sent: dict[str, list[dict[str, Any]]] = Field(
        {}, description="For each node that reaches outside or asks a person, its options as they were filled in."
    )
    unfilled: dict[str, list[str]] = Field(
        {}, description="For each node, the options that differ each time. `sent` has them as they are written."
    )
    expect: Expected = Expected()


def _distinct(cases: list[Case]) -> list[Case]:
    for name, count in Counter(case.name for case in cases).items():
        if count > 1:
            raise ValueError(f'has {count} cases named "{name}"')
    return cases


Cases = Annotated[list[Case], Field(max_length=MAX_CASES), AfterValidator(_distinct)]


class WithCases(RequestModel):
    cases: Cases


def path_entry(name: str, event: events.StepEnded) -> str:
    """Return a finished step as a path lists it, such as `check -> true`."""
    way = event.handle or (FAILED if isinstance(event, events.NodeFailed) else None)
    return f"{name}{ARROW}{way}" if way else name


def child_prefix(name: str, index: int) -> str:
    """Return the prefix of the node names in a child execution, such as `each[2]/`."""
    return f"{name}[{index}]/"
