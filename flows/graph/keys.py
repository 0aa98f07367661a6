"""The literal names in a node's config: keys of state, handles, roles."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from flows.graph.templates.syntax import is_template

RESERVED = "qadra"


def widget(name: str) -> Any:
    """Return an annotation that names the form control for a config field. docs/extending.md lists the controls."""
    return Field(json_schema_extra={"x-widget": name})


def _literal(name: str) -> str:
    if is_template(name):
        raise ValueError("must be written out; it cannot be a template")
    return name


def _unreserved(key: str) -> str:
    if key == RESERVED:
        raise ValueError(f'the name "{RESERVED}" is reserved')
    return key


Name = Annotated[str, StringConstraints(min_length=1, max_length=200), AfterValidator(_literal)]
Key = Annotated[Name, AfterValidator(_unreserved)]
