"""A flow as a file: the graph alone, or wrapped with its name and settings."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flows.graph.rails import Rails
from qadra.core import jsonvalues
from qadra.core.errors import Invalid

FORMAT = 1
OPTIONS = ("run_roles", "is_tool", "title", "owners")
UNSET = {"title": "", "owners": None}
"""An export leaves out each of these options while it has this value."""


@dataclass(frozen=True, kw_only=True)
class FlowFile:
    name: str
    flow_data: Any
    description: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    """The settings in OPTIONS that the file gives."""
    cases: Any = field(default_factory=list)
    """The flow's test cases, not yet validated."""

    @classmethod
    def from_json(cls, content: Any, *, default_name: str) -> "FlowFile":
        if not (isinstance(content, dict) and "flow_data" in content):
            return cls(name=default_name, flow_data=content)
        if content.get("format", FORMAT) != FORMAT:
            found = jsonvalues.describe(content["format"])
            raise Invalid(f'"format" is {found}, and this release of Qadra reads format {FORMAT}')
        for key in ("name", "description"):
            if not isinstance(content.get(key), str | None):
                raise Invalid(f'"{key}" must be text, not {jsonvalues.describe(content[key])}')
        return cls(
            name=content.get("name") or default_name,
            description=content.get("description") or "",
            flow_data=content["flow_data"],
            options={key: content[key] for key in OPTIONS if key in content},
            cases=content.get("cases") or [],
        )

    def as_json(self) -> dict[str, Any]:
        head = {"format": FORMAT, "name": self.name, "description": self.description}
        return {**head, **self.options, "flow_data": self.flow_data, **({"cases": self.cases} if self.cases else {})}


def read_json(path: Path, rails: Rails) -> Any:
    limit = 2 * rails.state_bytes  # room for indentation
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise Invalid(f"the file is larger than {limit:,} bytes")
        return jsonvalues.loads(content, max_depth=rails.json_depth + 1)
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror}") from None
    except Invalid as error:
        raise Invalid(f"{path}: {error.message}", code=error.code) from None


def read_flow(path: Path, rails: Rails) -> FlowFile:
    content = read_json(path, rails)
    try:
        return FlowFile.from_json(content, default_name=path.stem)
    except Invalid as error:
        raise Invalid(f"{path}: {error.message}") from None


def write_cases(path: Path, cases: list[dict[str, Any]], rails: Rails) -> None:
    """Replace the cases in a flow's file, and keep the rest of it. A graph that stands alone is wrapped first."""
    content = read_json(path, rails)
    wrapped = content if "flow_data" in content else read_flow(path, rails).as_json()
    write_json(path, {**wrapped, "cases": cases})


def write_json(path: Path, content: Any) -> None:
    """Write a file whole or not at all, with the same bytes on every system."""
    target = path.resolve()
    new = target.with_name(f".{target.name}.new")
    try:
        new.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8", newline="\n")
        if target.exists():
            new.chmod(target.stat().st_mode)
        new.replace(target)
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror}") from None
