from typing import Any, Literal
from uuid import UUID

from pydantic import Field, StrictBool, StrictInt

from flows.graph.parser import MAX_ID_LENGTH
from flows.nodes.outgoing import Kind
from flows.services.schemas import UsageResponse
from qadra.core.schemas import ResponseModel, StrictRequestModel

MAX_TEMPLATES = 200


class TriedNode(StrictRequestModel):
    id: str = Field(min_length=1, max_length=MAX_ID_LENGTH)
    type: str
    data: dict[str, Any] = {}


class Subject(StrictRequestModel):
    """A node, and the state to try it on."""

    node: TriedNode = Field(description="As a flow's JSON holds it. It need not be saved.")
    execution_id: UUID | None = Field(
        None, description="Take its state as the node with this id began or, if that never ran, its last state."
    )
    visit: StrictInt | None = Field(None, ge=1, description="Which visit to the node. By default, the last.")
    state: dict[str, Any] = Field({}, description="Keys of state to set.")


class TemplateText(StrictRequestModel):
    text: str
    is_expression: StrictBool = False


class PreviewRequest(Subject):
    templates: list[TemplateText] = Field([], max_length=MAX_TEMPLATES)
    with_past: StrictBool = Field(False, description="Give the execution's state too.")


class PastState(ResponseModel):
    state: dict[str, Any]
    visit: int | None = Field(description="Null if the node never ran.")
    visits: int


class RenderedTemplate(ResponseModel):
    value: str | None = Field(description="As JSON, or as plain text for a template that only gives text. It is cut.")
    error: str | None


class Preview(ResponseModel):
    templates: list[RenderedTemplate]
    item: dict[str, Any] = Field(description="What a Map or a Loop adds to the state for its first item.")
    past: PastState | None


class ShownRequest(ResponseModel):
    node_id: str
    is_of_child: bool
    kind: Kind
    contents: dict[str, Any]
    is_held: bool = Field(description="It was only shown, and the trial stopped there.")


class Trial(ResponseModel):
    id: UUID = Field(description="That of its execution.")
    status: Literal["running", "completed", "stopped", "failed", "cancelled"] = Field(
        description="`stopped`: before a write, a question, a timer or a wait for a budget."
    )
    requests: list[ShownRequest]
    more_requests: int = Field(description="How many are left out of a long list.")
    writes: dict[str, Any] = Field(description="The keys of state that the node set.")
    output: dict[str, Any] | None = Field(description="An End's.")
    handle: str | None
    note: str | None
    error: str | None = Field(description="Why it failed or stopped.")
    error_code: str | None
    can_send: bool = Field(description="It stopped at a write that `send` would make.")
    usage: UsageResponse
