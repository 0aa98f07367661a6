"""Every node type: Qadra's own, those that higher apps register, and those that other packages offer."""

import inspect
import json
from functools import cache, lru_cache
from importlib.metadata import entry_points
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import ConfigDict, Field

from flows.graph.parser import read_graph
from flows.graph.rails import Rails
from flows.graph.spec import ERROR
from flows.graph.structure import Graph
from flows.nodes import basic, branching, children, code, extract, files, http, llm, loop, waiting
from flows.nodes.contract import Node
from qadra.core import jsonvalues
from qadra.core.schemas import ResponseModel

ENTRY_POINT_GROUP = "qadra.nodes"

_registered: list[type[Node]] = [
    *(basic.Start, basic.End, basic.Fail, basic.SetState),
    *(branching.Condition, branching.Switch, loop.Loop, children.SubFlow, children.Map),
    *(waiting.Wait, waiting.HumanInput, code.Code, http.Http),
    *(files.ReadTable, files.WriteFile),
    *(llm.LLM, extract.Extract, llm.Router),
]


def register(*classes: type[Node]) -> None:
    """Add node types. Call this from an app's `ready`."""
    _registered.extend(classes)
    node_types.cache_clear()
    _graph.cache_clear()


@cache
def node_types() -> dict[str, type[Node]]:
    types: dict[str, type[Node]] = {}
    for cls in (*_registered, *(point.load() for point in entry_points(group=ENTRY_POINT_GROUP))):
        if types.setdefault(cls.__name__, cls) is not cls:
            raise ImproperlyConfigured(f'{cls.__module__} defines the node type "{cls.__name__}", which is taken')
    return types


def graph_of(flow_data: Any) -> Graph[Node]:
    """Return the parsed graph, with its problems. It is cached and shared between callers, who must not change it."""
    return graph_of_text(jsonvalues.dumps(flow_data))


def graph_of_text(text: str) -> Graph[Node]:
    """Do as `graph_of`, for a graph as it is stored."""
    return _graph(text, settings.QADRA_RAILS)


@lru_cache(maxsize=64)
def _graph(source: str, rails: Rails) -> Graph[Node]:
    return read_graph(json.loads(source), node_types(), rails)


class NodeType(ResponseModel):
    """A node type as the API, the canvas and the reference know it."""

    model_config = ConfigDict(serialize_by_alias=True)

    type: str
    category: str
    keywords: list[str]
    summary: str
    description: str
    handles: list[str | None]
    handles_from: str | None
    headline: list[str]
    result: str | None
    accepts_edges: bool
    initial_options: dict[str, Any] = Field(description="The options that the canvas sets on a new node.")
    initial_keys: dict[str, str] = Field(description="Those that it sets to the node's id with a suffix, made unique.")
    config_schema: dict[str, Any] = Field(serialization_alias="schema")


def describe(cls: type[Node]) -> NodeType:
    summary, _, more = inspect.cleandoc(cls.__doc__ or "").partition("\n")
    schema = cls.model_json_schema()
    schema.pop("description", None)
    if not cls.result:
        del schema["properties"]["output_key"]
    return NodeType(
        type=cls.__name__,
        category=cls.category,
        keywords=list(cls.keywords),
        summary=summary,
        description=more.strip(),
        handles=[*cls.fixed_handles, ERROR],
        handles_from=cls.handles_from,
        headline=list(cls.headline),
        result=cls.result,
        accepts_edges=cls.part != "start",
        initial_options=_inherited(cls, "initial_options"),
        initial_keys=_inherited(cls, "initial_keys"),
        config_schema=schema,
    )


def _inherited(cls: type[Node], name: str) -> dict[str, Any]:
    """Return a class's mapping, laid over those of its base classes."""
    return {key: value for base in reversed(cls.__mro__) for key, value in vars(base).get(name, {}).items()}
