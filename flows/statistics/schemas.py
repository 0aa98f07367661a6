"""A flow's statistics, as the API and the page take and show them."""

from datetime import datetime
from typing import Literal
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import Field, computed_field, field_validator

from qadra.core.schemas import RequestModel, ResponseModel

MAX_DAYS = 366


class StatisticsParams(RequestModel):
    days: int = Field(30, ge=1, le=MAX_DAYS, description="How many days, today included. 1 gives the last 24 hours.")
    timezone: str = Field("UTC", max_length=100, description="The zone whose days are counted, such as Europe/Berlin.")

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("must be a time zone, such as Europe/Berlin") from None
        return name


class Runs(ResponseModel):
    """The executions that were started in a stretch of time, by how they stand now."""

    since: datetime
    until: datetime
    completed: int = Field(0, description="Those that completed with no failed item.")
    with_failed_items: int = Field(0, description="Those that completed, though items of a Map failed.")
    failed: int = 0
    cancelled: int = 0
    unfinished: int = 0
    median_seconds: float | None = Field(None, description="From start to end, waits included, of all that completed.")
    p95_seconds: float | None = Field(None, description="95% of those took no longer than this.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def executions(self) -> int:
        return self.completed + self.with_failed_items + self.failed + self.cancelled + self.unfinished

    @computed_field  # type: ignore[prop-decorator]
    @property
    def failure_rate(self) -> float | None:
        """The share that failed, of those that completed or failed."""
        decided = self.completed + self.with_failed_items + self.failed
        return self.failed / decided if decided else None


class Cause(ResponseModel):
    error: str = Field(description="The latest of the errors that differ only in their numbers and ids.")
    count: int
    execution_id: UUID = Field(description="The execution that had this error.")


class NodeFigures(ResponseModel):
    node_id: str
    label: str
    is_removed: bool = Field(description="The flow no longer has it.")
    visits: int
    failures: int = Field(description="Its failed attempts, including those that were `retried` or `caught`.")
    retried: int = Field(description="The failures after which it tried again.")
    caught: int = Field(description="The failures that left by its `error` handle.")
    failed_items: int = Field(description="The items that failed, if it is a Map that goes on past them.")
    working_seconds: float = Field(description="In all, apart from `waiting_seconds`.")
    median_seconds: float | None = Field(description="The working time of a visit that ended.")
    p95_seconds: float | None
    waiting_seconds: float = Field(description="In all, while it or a child had a question open or lacked a budget.")
    median_waiting_seconds: float | None = Field(description="Of the visits that waited.")
    cause: Cause | None = Field(description="Its commonest error, in the executions whose contents you may see.")


class Sample(ResponseModel):
    """What the journals of the period's latest ended executions show."""

    executions: int
    median_working_seconds: float | None = Field(description="Of those that completed, apart from their waiting.")
    median_waiting_seconds: float | None = Field(description="For people, of those that completed and had waited.")
    nodes: list[NodeFigures] = Field(description="The node with the most working time is first.")


class FlowStatistics(ResponseModel):
    flow_id: UUID
    timezone: str
    interval: Literal["hour", "day"]
    total: Runs
    intervals: list[Runs]
    sample: Sample
