"""The half of a node type that can be known without running it: config, handles, and what it reads and writes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, model_validator

from flows.graph import fields
from flows.graph.keys import Key
from flows.graph.templates import Integer, Number, Template

Handle = str | None
"""A way out of a node. None is the ordinary one."""

ERROR = "error"
MUST_CONNECT = ("expired", "rejected")
"""The handles that fail the execution if a node takes one and no edge leaves it."""


@dataclass(frozen=True)
class Finding:
    """A warning about one node."""

    field: str | None
    """The option that it is about, as a flow's file spells it."""
    message: str
    awaits_setup: bool = False
    """Whether the flow may be right, and its tenant is yet to get something. A save then does not mention it."""


@dataclass(frozen=True)
class TemplateUse:
    """A template in a node's config, and the state that it sees."""

    option: str
    template: Template
    given: frozenset[str] = frozenset()
    """The names that are set for it, whatever state holds."""
    after_round: bool = False
    """Whether a Loop fills it in after each round."""


class Attempts(Integer):
    most = 100


class Seconds(Number):
    pass


class Timeout(Number):
    least = 0.001


class Config(BaseModel):
    """Keys that a config does not know are left to the canvas, and a null is the same as leaving a key out."""

    model_config = ConfigDict(frozen=True, validate_default=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Retry(Config):
    attempts: Attempts = Field(Attempts(1), description="Attempts in all, the first included.")
    backoff_seconds: Seconds = Field(Seconds(1), description="The wait before the second attempt. It then doubles.")
    only_transient: StrictBool = Field(
        False, description="Try again only after a failed connection, a timeout, or a status of 408, 425, 429 or 5xx."
    )


class NodeSpec(Config):
    """The class's name is the node's type, and the first line of its docstring is its summary."""

    category: ClassVar[str] = "Other"
    keywords: ClassVar[tuple[str, ...]] = ()
    """Other words by which the palette's search finds the node type, in lower case."""
    fixed_handles: ClassVar[tuple[Handle, ...]] = (None,)
    optional_handles: ClassVar[tuple[Handle, ...]] = ()
    """Those of them that the node takes only if an edge leaves them."""
    handles_from: ClassVar[str | None] = None
    """The name of a list in the config. Each of its rows adds its `handle` to the node's handles."""
    headline: ClassVar[tuple[str, ...]] = ()
    """The config keys that say most about a node, best first."""
    result: ClassVar[str | None] = None
    """A description of what the node writes under `output_key`, or None if it has no such result."""
    part: ClassVar[Literal["start", "end", "loop"] | None] = None
    """Marks the three types that the order of execution has rules for."""
    initial_options: ClassVar[Mapping[str, Any]] = {"retry": {"only_transient": True}}
    """The options that the canvas sets on a new node, beside those of the base classes.

    A better behaviour goes here, while the option's default keeps saved flows as they were."""
    initial_keys: ClassVar[Mapping[str, str]] = {}
    """The options that the canvas sets to an unused key of state, each with the suffix to put after the node's id."""

    label: str | None = Field(None, description="The name shown on the canvas.")
    output_key: Key | None = Field(None, description="Where in state the result goes. By default, the node's id.")
    retry: Retry | None = Field(None, description="Try again after a failure.")
    timeout_seconds: Timeout | None = Field(None, description="Fail an attempt that takes longer.")

    def handles(self) -> tuple[Handle, ...]:
        rows = getattr(self, self.handles_from) if self.handles_from else ()
        return (*(row.handle for row in rows), *self.fixed_handles)

    def result_key(self, node_id: str) -> str | None:
        return (self.output_key or node_id.replace("-", "_")) if self.result else None

    def writes(self, node_id: str) -> tuple[str, ...]:
        """Return the keys of state that the node sets."""
        return (key,) if (key := self.result_key(node_id)) else ()

    def config_error(self, node_id: str) -> str | None:
        """Return what is wrong with the config of a node that has this id, if each option is valid by itself."""
        return None

    def config_warnings(self) -> Iterable[Finding]:
        """Return what will go wrong with a valid config. An execution never calls this, so it may take its time."""
        return ()

    def results(self, node_id: str) -> tuple[str, ...]:
        """Return the written keys that belong to one visit. A Loop never collects these from an earlier round."""
        return self.writes(node_id)

    def reads(self) -> frozenset[str]:
        """Return the keys of state that the node reads."""
        return frozenset().union(*(use.template.names for use in self.template_uses()))

    def template_uses(self) -> Iterator[TemplateUse]:
        """Yield each template that the node fills in."""
        for option, attribute in options_of(type(self)).items():
            for template in _templates(getattr(self, attribute)):
                yield TemplateUse(option, template, self.local_names(option))

    def local_names(self, option: str) -> frozenset[str]:
        """Return the names that an option's templates see beside state, as a Map's `input` sees `item`."""
        return frozenset()

    def keys_by_handle(self, node_id: str) -> dict[Handle, Collection[str]]:
        """Map each handle that the node can take to the keys that are then sure to be set."""
        return dict.fromkeys(self.handles(), self.writes(node_id))

    def writes_any_key(self) -> bool:
        """Return whether the node may set keys that `writes` cannot know."""
        return False

    def round_keys(self) -> tuple[str, ...]:
        """Return the keys that the node sets only while its rounds last, such as a Loop's item and index."""
        return ()

    def has_first_round(self) -> bool:
        """Return whether a Loop is sure to run its body."""
        return False

    def inner_flow(self) -> str | dict[str, Any] | None:
        """Return the flow that the node runs, if any: a saved flow's name, or an inline graph."""
        return None

    def inner_input_keys(self) -> frozenset[str] | None:
        """Return the keys of the input that the node gives its `inner_flow`, unless they depend on state."""
        return None

    def inner_input_warnings(self, declared: Sequence[fields.Field]) -> Iterable[Finding]:
        """Return how that input does not fit the fields that the flow's Start declares."""
        return ()

    def connection_name(self) -> str | None:
        """Return the name of the connection that the node uses. Whoever saves the flow must be allowed to use it."""
        return getattr(self, "connection", None)

    def connection_names(self) -> frozenset[str]:
        """Return the names of all the connections that the node uses. Override it if there can be several."""
        return frozenset(filter(None, [self.connection_name()]))

    def option_naming(self, connection: str) -> str | None:
        """Return the option that names one of the node's connections."""
        return "connection" if connection == getattr(self, "connection", None) else None

    def model_name(self) -> str | None:
        """Return the model that the node names, unless it is a template. It may begin with a connection's name."""
        return None

    def flows_as_tools(self) -> frozenset[str]:
        """Return the names of the flows that a model may choose to run. Whoever saves the flow must be allowed to."""
        return frozenset()

    def connection_refusal(self, name: str, kind: str) -> str | None:
        """Return why the node cannot use a connection of this kind, or None if it can."""
        return None


def options_of(config: type[BaseModel]) -> dict[str, str]:
    """Map each option of a config, as a flow's file spells it, to its attribute."""
    return {field.alias or name: name for name, field in config.model_fields.items()}


def template_sources(node: NodeSpec) -> Iterator[str]:
    """Yield the source of each template and expression in a node's config, as text to search."""
    return (str(template.source) for template in _templates(node) if not template.is_literal)


def _templates(value: Any) -> Iterator[Template]:
    if isinstance(value, Template):
        yield value
    elif isinstance(value, BaseModel):
        yield from _templates(vars(value))
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _templates(part)
