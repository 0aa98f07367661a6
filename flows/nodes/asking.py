"""What the nodes that ask people share: naming who may act, and a reminder."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import Field

from flows.graph.spec import Seconds
from flows.graph.templates import Number, Scope, TemplateError, Value
from flows.nodes.contract import Step
from qadra.core.jsonvalues import clean_text, describe

MAX_NAMES = 1000
MAX_NAME_LENGTH = 150


class Names(Value):
    """User names. Each may be a template, which gives a name, a list of names, or null for none.

    A spreadsheet's cell holds several as "fay, flo". That is split, since as one name it would bar nobody.
    """

    json_schema = {"type": ["array", "string"], "x-widget": "names"}

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        _texts(source)

    def render(self, scope: Scope) -> list[str]:
        texts = _texts(super().render(scope))
        names = stored_names(name for text in texts for name in re.split(r"[,;\n]", text))
        if too_long := next((name for name in names if len(name) > MAX_NAME_LENGTH), None):
            raise TemplateError(f"a user name is needed, not {describe(too_long)}")
        if len(names) > MAX_NAMES:
            raise TemplateError(f"at most {MAX_NAMES:,} user names can be given, not {len(names):,}")
        return names


def _texts(value: Any) -> list[str]:
    parts = value if isinstance(value, list) else [value]
    texts = [text for part in parts for text in (part if isinstance(part, list) else [part]) if text is not None]
    for text in texts:
        if not isinstance(text, str):
            raise TemplateError(f"a user name is needed, not {describe(text)}")
    return texts


def stored_names(names: Iterable[str]) -> list[str]:
    """Return user names as they are stored and compared. Data spells an address in any case, and still means it."""
    return [name for name in dict.fromkeys(clean_text(name).strip().lower() for name in names) if name]


Assignees = Annotated[Names | None, Field(description="User names. Of those who could, only these may.")]
NotBy = Annotated[Names | None, Field(description="The user names of those who may not.")]
RemindSeconds = Annotated[Seconds | None, Field(description="If it still waits after this long, remind them once.")]


def after(seconds: float) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=seconds)


def any_set(*options: Names | Number | None) -> bool:
    """Return whether a node sets any of these options. An empty list of names is what a cleared form leaves."""
    return any(option is not None and option.source not in ([], "") for option in options)


def addressing(step: Step, assignees: Names | None, not_by: Names | None, remind: Seconds | None) -> dict[str, Any]:
    """Return the arguments of `Ask` for these options. Assignees that a template leaves empty mean nobody."""
    return {
        "assignees": assignees.render(step.scope) if assignees and any_set(assignees) else None,
        "not_by": not_by.render(step.scope) if not_by else [],
        "remind_at": after(remind.render(step.scope)) if remind else None,
    }
