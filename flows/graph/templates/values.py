"""How a template sees data: lookups, what is not set, text, and the budget for building more."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from jinja2 import StrictUndefined

from flows.graph.rails import Rails
from qadra.core import jsonvalues
from qadra.core.errors import Invalid, did_you_mean


class TemplateError(Invalid):
    code = "template"


@dataclass(frozen=True, slots=True)
class Scope:
    names: Mapping[str, Any]
    rails: Rails = Rails()  # noqa: RUF009 - frozen


class Missing(StrictUndefined):
    """What a lookup gives when it finds nothing. Only `default` and `defined` accept it."""

    __slots__ = ("beside", "key", "path")

    def __init__(self, path: str, key: str = "", beside: Iterable[str] = ()) -> None:
        super().__init__(exc=TemplateError)  # type: ignore[arg-type]
        self.path, self.key, self.beside = path, key, beside

    @property
    def _undefined_message(self) -> str:
        return f'"{self.path}" is not set{did_you_mean(self.key, self.beside)}'


def require(value: Any) -> Any:
    if isinstance(value, StrictUndefined):
        raise TemplateError(value._undefined_message)
    return value


def look_up(container: Any, key: Any) -> Any:
    """Return the item at a key or an index, or `Missing`. This never reads an attribute of the Python object."""
    if isinstance(container, dict):
        name = key if isinstance(key, str) else jsonvalues.dumps(key)
        return container[name] if name in container else Missing(name, name, container)
    if isinstance(container, list | tuple | str) and type(key) is int and -len(container) <= key < len(container):
        return container[key]
    return container if isinstance(container, Missing) else Missing(str(key))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if require(value) is None else jsonvalues.dumps(value, spaced=True)


class Budget:
    """The time and the memory that one rendering may use."""

    def __init__(self, rails: Rails) -> None:
        self.rails = rails
        # Room for a value of the largest size to be built in a few stages.
        self._room = 4 * rails.state_bytes
        self._deadline: float | None = None

    def tick(self) -> None:
        # This thread's CPU time, so that a busy machine does not fail a template.
        now = time.thread_time()
        if self._deadline is None:
            self._deadline = now + self.rails.template_seconds
        elif now > self._deadline:
            raise self.rails.exceeded("template_seconds", "a template")

    def allow(self, size: int) -> None:
        """Refuse a value of this size before it is built."""
        if size > min(self._room, self.rails.state_bytes):
            raise self.rails.exceeded("state_bytes", "a template's output")

    def spend(self, size: int) -> None:
        self.allow(size)
        self._room -= size

    def size_of(self, value: Any) -> int:
        """Return the size of a value, counting a shared part each time that it appears."""
        if not isinstance(value, dict | list | tuple):
            return len(value) if isinstance(value, str) else 1 + (value.bit_length() >> 2 if type(value) is int else 0)
        self.tick()
        return len(jsonvalues.dumps(value))

    def charge(self, value: Any) -> Any:
        """Charge the budget for a value that goes into a new list or object, and return the value."""
        self.spend(self.size_of(require(value)))
        return value
