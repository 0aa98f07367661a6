"""Nodes that run another flow, as child executions."""

from collections import ChainMap
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, WithJsonSchema

from flows.graph.templates import Expression, Integer
from flows.graph.templates.syntax import is_template
from flows.nodes.basic import Object
from flows.nodes.contract import Done, ImplicitInput, Node, Spawn, Step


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

    items: Expression = Field(description="A list.")
    flow: InnerFlow
    input: Object | None = Field(
        None, description="Each child's input, which can use `item` and `index`. By default, just those two."
    )
    concurrency: Concurrency = Field(Concurrency(8), description="Unfinished children at once, paused ones included.")
    on_item_error: Literal["fail", "continue"] = Field("fail", description="With `continue`, a failed item gives null.")

    def inner_flow(self) -> str | dict[str, Any]:
        return self.flow

    def run(self, step: Step) -> Spawn:
        return Spawn(
            items=self.items.as_list(step.scope),
            reads=self.input.names - {"item", "index"} if self.input else frozenset(),
            concurrency=self.concurrency.render(step.scope),
            tolerate_failure=self.on_item_error == "continue",
        )

    def child_input(self, step: Step, item: Any, index: int) -> Any:
        item_names = {"item": item, "index": index}
        if self.input is None:
            return ImplicitInput(item_names)
        names = ChainMap(item_names, step.scope.names)  # type: ignore[arg-type]
        return self.input.fill(replace(step, scope=replace(step.scope, names=names)))

    def resume(self, step: Step, reply: Any) -> Done:
        return step.done(reply)
