"""Where a flow begins and ends, and the plain setting of state."""

from collections.abc import Collection
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from flows.graph.fields import Fields, columns_of, without_columns
from flows.graph.keys import RESERVED, Key, widget
from flows.graph.spec import Handle
from flows.graph.templates import Text, Value
from flows.graph.templates.syntax import is_template
from flows.nodes.contract import Done, Fatal, Finish, Node, NodeError, Step
from qadra.core.jsonvalues import describe


class Object(Value):
    """An object of templates, or one whole template that gives an object."""

    json_schema = {"type": ["object", "string"], "x-widget": "values"}

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        if not (isinstance(source, dict) or (isinstance(source, str) and not self.is_literal)):
            raise ValueError(f"must be an object, not {describe(source)}")

    @property
    def written_keys(self) -> frozenset[str] | None:
        """The object's keys, unless they depend on state."""
        is_known = isinstance(self.source, dict) and not any(map(is_template, self.source))
        return frozenset(self.source) if is_known else None

    def fill(self, step: Step) -> dict[str, Any]:
        rendered = self.render(step.scope)
        if not isinstance(rendered, dict):
            raise NodeError(f"`{self.source}` gave {describe(rendered)}, not an object")
        return rendered


class Start(Node):
    """Where the flow begins, and what it takes as input.

    The input is checked before the execution is made, and seeds its state. With none declared, any object is taken.
    """

    category = "Flow"
    keywords = ("input", "trigger")
    self_contained = True
    part = "start"
    headline = ("inputs",)

    inputs: Fields = Field([], description="The fields of the execution's input.")

    @model_validator(mode="after")
    def _has_plain_inputs(self) -> Self:
        for place, field in enumerate(self.inputs):
            if any(column.is_templated for column in columns_of(field)):
                field = self.inputs[place] = without_columns(field, "an input's fields cannot have templates")
            if field.is_templated:
                raise ValueError(
                    f'inputs: the default and options of "{field.name}" cannot be templates, as there is no state '
                    "yet; make it optional, and fill it in with a SetState and `| default(…)`"
                )
        return self

    def writes(self, node_id: str) -> tuple[str, ...]:
        return tuple(field.name for field in self.inputs)

    def keys_by_handle(self, node_id: str) -> dict[Handle, Collection[str]]:
        return {None: [field.name for field in self.inputs if field.is_always_set]}

    def writes_any_key(self) -> bool:
        return not self.inputs

    def run(self, step: Step) -> Done:
        return Done()


class End(Node):
    """Finishes its branch, and any Loop around it, with an output.

    The outputs of all the Ends that an execution reaches are merged.
    """

    category = "Flow"
    keywords = ("output", "return")
    self_contained = True
    part = "end"
    fixed_handles = ()
    headline = ("output",)

    output: Object | None = Field(None, description="The execution's output. By default, the whole state.")
    stop: bool = Field(False, description="Complete the execution at once, and cancel its other branches.")

    def run(self, step: Step) -> Finish:
        if self.output:
            return Finish(output=self.output.fill(step), stop=self.stop)
        return Finish(output={key: value for key, value in step.scope.names.items() if key != RESERVED}, stop=self.stop)


class Fail(Node):
    """Fails the execution with a message."""

    category = "Flow"
    keywords = ("error", "stop", "throw")
    self_contained = True
    fixed_handles = ()
    headline = ("message",)

    message: Text = Field(Text("the flow reached a Fail node"), description="Becomes the execution's error.")

    def run(self, step: Step) -> Done:
        raise Fatal(self.message.render(step.scope))


class SetState(Node):
    """Sets keys of state.

    Every value is read from the state as it was before the node, so two keys can swap.
    """

    category = "Data"
    keywords = ("variable", "assign", "template")
    self_contained = True
    headline = ("values",)

    values: Annotated[dict[Key, Value], widget("values")] = Field(description="Each key, and its new value.")

    def writes(self, node_id: str) -> tuple[str, ...]:
        return tuple(self.values)

    def results(self, node_id: str) -> tuple[str, ...]:
        return ()  # its keys are variables, such as a running total

    def run(self, step: Step) -> Done:
        return Done(writes={key: value.render(step.scope) for key, value in self.values.items()})
