from typing import Annotated

from pydantic import AfterValidator, Field

from flows.graph.keys import Name
from flows.graph.spec import ERROR, Config
from flows.graph.templates import Expression
from flows.nodes.contract import Done, Node, Step

DEFAULT = "default"


def _unreserved(handle: str) -> str:
    if handle in (DEFAULT, ERROR):
        raise ValueError(f'the node has a handle "{handle}" already; choose another name')
    return handle


CustomHandle = Annotated[Name, AfterValidator(_unreserved)]


class Condition(Node):
    """Goes one way or the other."""

    category = "Logic"
    keywords = ("if", "else", "branch")
    self_contained = True
    fixed_handles = ("true", "false")
    headline = ("expression",)

    expression: Expression = Field(description="Such as `amount > 1000`.")

    def run(self, step: Step) -> Done:
        return Done(handle="true" if self.expression.holds(step.scope) else "false")


class Case(Config):
    handle: CustomHandle
    expression: Expression


class Switch(Node):
    """Takes the first case that holds, or else `default`."""

    category = "Logic"
    keywords = ("case", "branch")
    self_contained = True
    fixed_handles = (DEFAULT,)
    handles_from = "cases"
    headline = ("cases",)

    cases: list[Case] = Field(description="Tested in order.")

    def run(self, step: Step) -> Done:
        return Done(handle=next((case.handle for case in self.cases if case.expression.holds(step.scope)), DEFAULT))
