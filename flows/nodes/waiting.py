"""Nodes that wait for the clock or for a person. Neither holds a worker meanwhile."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from flows.graph.keys import Name, widget
from flows.graph.spec import Handle, Seconds, TemplateUse
from flows.graph.templates import Text
from flows.nodes import field_templates
from flows.nodes.asking import Assignees, NotBy, RemindSeconds, addressing, after, any_set
from flows.nodes.contract import Ask, Done, Node, NodeError, Sleep, Step

EXPIRED = "expired"


class Wait(Node):
    """Waits for a while, or until a time."""

    category = "Logic"
    keywords = ("delay", "sleep", "timer")
    self_contained = True
    headline = ("seconds", "until")

    seconds: Seconds | None = Field(None, description="How long to wait.")
    until: Text | None = Field(None, description="An ISO 8601 time. Without an offset it is in UTC.")

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.seconds is None) == (self.until is None):
            raise ValueError('it needs either "seconds" or "until"')
        if self.until and self.until.is_literal:
            _parse_time(self.until.source)
        return self

    def run(self, step: Step) -> Sleep:
        if self.seconds:
            return Sleep(until=after(self.seconds.render(step.scope)))
        assert self.until
        try:
            return Sleep(until=_parse_time(self.until.render(step.scope)))
        except ValueError as error:
            raise NodeError(str(error)) from None


def _parse_time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f'"until" must be an ISO time such as 2030-01-31T09:00:00Z, not "{text[:60]}"') from None


class HumanInput(Node):
    """Asks a person, and waits for their answer.

    The answer is merged into state. A field that is left out keeps the value that state had, so in a Loop or a cycle
    give optional fields a default. A field's label, description, default and options can be templates.
    """

    category = "People"
    keywords = ("form", "ask", "question")
    self_contained = True
    fixed_handles = (None, EXPIRED)
    headline = ("prompt",)

    prompt: Annotated[Text, widget("multiline")] = Field(Text(""), description="The question, and what they must know.")
    form: field_templates.Form = Field([], alias="fields", description="What the answer holds. With none, any object.")
    role: Annotated[Name | None, widget("role")] = Field(
        None, description="Who must answer. By default, whoever started the execution, or an operator."
    )
    assignees: Assignees = None
    not_by: NotBy = None
    remind_seconds: RemindSeconds = None
    expires_seconds: Seconds | None = Field(None, description="Take `expired` after this long. By default, never.")

    def template_uses(self) -> Iterator[TemplateUse]:
        yield from super().template_uses()
        yield TemplateUse("fields", field_templates.template(self.form))

    def writes(self, node_id: str) -> tuple[str, ...]:
        return (*(field.name for field in self.form), *filter(None, [self.output_key]))

    def keys_by_handle(self, node_id: str) -> dict[Handle, Collection[str]]:
        answered = (*(field.name for field in self.form if field.is_always_set), *filter(None, [self.output_key]))
        return {None: answered, EXPIRED: ()} if self.expires_seconds else {None: answered}

    def writes_any_key(self) -> bool:
        return not self.form

    def run(self, step: Step) -> Ask:
        prompt, prompt_values = self.prompt.render_marked(step.scope)
        return Ask(
            prompt=prompt,
            prompt_values=prompt_values,
            fields=[field_templates.render(field, step) for field in self.form],
            role=self.role,
            deciders=1 if any_set(self.assignees, self.not_by) else None,
            expires_at=after(self.expires_seconds.render(step.scope)) if self.expires_seconds else None,
            **addressing(step, self.assignees, self.not_by, self.remind_seconds),
        )

    def resume(self, step: Step, reply: Any) -> Done:
        if reply is None:
            return Done(handle=EXPIRED)
        return Done(writes={**reply, self.output_key: reply} if self.output_key else reply)
