"""Nodes that run another flow, as child executions."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, StrictBool, WithJsonSchema

from flows.graph import fields
from flows.graph.keys import Key
from flows.graph.spec import Finding
from flows.graph.templates import Expression, Integer, Value
from flows.graph.templates.syntax import is_template
from flows.nodes.basic import Object
from flows.nodes.contract import Done, ImplicitInput, Node, Spawn, Step
from qadra.core.errors import Invalid

_ITEM_NAMES = frozenset({"item", "index"})


def _name_or_graph(value: Any) -> str | dict[str, Any]:
    if isinstance(value, dict) and isinstance(graph := value.get("flow_data", value), dict):
        return graph
    if not isinstance(value, str) or not value or is_template(value):
        raise ValueError("must be a flow's name, written out, or a graph in place")
    return value


InnerFlow = Annotated[
    str | dict[str, Any],
    PlainValidator(_name_or_graph),
    WithJsonSchema({"type": ["string", "object"], "x-widget": "flow"}),
    Field(description="The name of a saved flow, or a graph in place."),
]


class Concurrency(Integer):
    most = 1000


class Outputs(list[Any]):
    """The children's outputs, which `resume` is given. If the `Spawn` keeps errors, `errors` has them by index."""

    def __init__(self, outputs: Iterable[Any], errors: Mapping[int, str]) -> None:
        super().__init__(outputs)
        self.errors = errors


def _misfits(declared: Sequence[fields.Field], written: Object) -> Iterator[Finding]:
    """Yield why a flow with these inputs would refuse the input. A template's value cannot be judged yet."""
    if not declared or written.written_keys is None:
        return
    templated = {key for key, value in written.source.items() if not Value(value).is_literal}
    try:
        fields.check_input(declared, written.source)
    except Invalid as error:
        names = {field.name for field in declared}
        for key, cause in error.details.items():
            if key in names and key not in written.source:
                yield Finding("input", f'the flow that it runs needs the input "{key}"; add it to "input"')
            elif key in written.source and not (key in names and key in templated):
                yield Finding("input", f'the flow that it runs refuses its input: "{key}" {cause}')


class SubFlow(Node):
    """Runs another flow and waits for its output.

    A named flow is taken as it is saved when the node starts. The child's questions show on its parent.
    """

    category = "Flow"
    keywords = ("workflow", "call")
    self_contained = True
    headline = ("flow",)
    result = "the child's output"

    flow: InnerFlow
    input: Object = Field(Object({}), description="The child's input. It sees nothing else of this state.")

    def inner_flow(self) -> str | dict[str, Any]:
        return self.flow

    def inner_input_keys(self) -> frozenset[str] | None:
        return self.input.written_keys

    def inner_input_warnings(self, declared: Sequence[fields.Field]) -> Iterable[Finding]:
        return _misfits(declared, self.input)

    def run(self, step: Step) -> Spawn:
        return Spawn(items=[self.input.fill(step)])

    def resume(self, step: Step, reply: Any) -> Done:
        return step.done(reply[0])


class Map(Node):
    """Runs another flow for each item of a list, several at a time."""

    category = "Flow"
    keywords = ("parallel", "iterate", "batch")
    self_contained = True
    headline = ("items",)
    result = "the children's outputs, in the order of the items"
    initial_options = {"count_paused": False}
    initial_keys = {"errors_key": "_errors"}

    items: Expression = Field(description="A list.")
    flow: InnerFlow
    input: Object | None = Field(
        None, description="Each child's input, which can use `item` and `index`. By default, just those two."
    )
    concurrency: Concurrency = Field(Concurrency(8), description="How many children may be under way at once.")
    count_paused: StrictBool = Field(
        True, description="Whether a child that waits for a person keeps its place. If not, the next item starts."
    )
    on_item_error: Literal["fail", "continue"] = Field("fail", description="With `continue`, a failed item gives null.")
    errors_key: Key | None = Field(None, description="Where in state the failed items go, as `[{index, error}]`.")

    def writes(self, node_id: str) -> tuple[str, ...]:
        return (*super().writes(node_id), *filter(None, [self.errors_key]))

    def config_error(self, node_id: str) -> str | None:
        if self.errors_key == self.result_key(node_id):
            return f'errors_key: "{self.errors_key}" is where its outputs go; choose another key'
        return None

    def inner_flow(self) -> str | dict[str, Any]:
        return self.flow

    def local_names(self, option: str) -> frozenset[str]:
        return _ITEM_NAMES if option == "input" else frozenset()

    def inner_input_keys(self) -> frozenset[str] | None:
        return self.input.written_keys if self.input else _ITEM_NAMES

    def inner_input_warnings(self, declared: Sequence[fields.Field]) -> Iterable[Finding]:
        implicit = {field.name: f"{{{{ {field.name} }}}}" for field in declared if field.name in _ITEM_NAMES}
        return _misfits(declared, self.input or Object(implicit))

    def run(self, step: Step) -> Spawn:
        return Spawn(
            items=self.items.as_list(step.scope),
            reads=self.input.names - _ITEM_NAMES if self.input else frozenset(),
            concurrency=self.concurrency.render(step.scope),
            tolerate_failure=self.on_item_error == "continue",
            count_paused=self.count_paused,
            keeps_errors=self.errors_key is not None,
        )

    def child_input(self, step: Step, item: Any, index: int) -> Any:
        item_names = {"item": item, "index": index}
        if self.input is None:
            return ImplicitInput(item_names)
        names = ChainMap(item_names, step.scope.names)  # type: ignore[arg-type]
        return self.input.fill(replace(step, scope=replace(step.scope, names=names)))

    def resume(self, step: Step, reply: Outputs) -> Done:
        done = step.done(list(reply))
        if self.errors_key is None:
            return done
        errors = [{"index": index, "error": error} for index, error in sorted(reply.errors.items())]
        return replace(done, writes={**done.writes, self.errors_key: errors})
