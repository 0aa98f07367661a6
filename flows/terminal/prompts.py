"""Putting a question to the person at the terminal."""

import os
import shlex
from typing import Any

from rich.console import Console
from rich.text import Text

from flows.graph.fields import Field, check_input
from flows.graph.templates import as_text
from flows.services import attachments
from flows.services.schemas import QuestionResponse
from qadra.core import jsonvalues
from qadra.core.actors import Actor
from qadra.core.commands import printable
from qadra.core.errors import Invalid

_HINTS = {"boolean": "y/n", "string": "", "file": "path of a file", "files": "paths, with spaces between them"}
_YES_OR_NO = {"y": "true", "yes": "true", "n": "false", "no": "false"}


def ask(console: Console, actor: Actor, question: QuestionResponse) -> dict[str, Any]:
    console.print(Text.assemble("\n", ("? ", "yellow"), printable(question.prompt or question.node_id)))
    fields = [Field.model_validate(field) for field in question.fields]
    if not fields:
        return _read(console, actor, Field(name="answer", type="object", label="A JSON object", default={}))["answer"]
    return {name: value for field in fields for name, value in _read(console, actor, field).items()}


def _read(console: Console, actor: Actor, field: Field) -> dict[str, Any]:
    if field.description:
        console.print(Text(f"  {printable(field.description)}", "dim"))
    while True:
        typed = jsonvalues.clean_text(console.input(Text(printable(_prompt(field)), "bold")).strip())
        if field.type == "boolean":
            typed = _YES_OR_NO.get(typed.lower(), typed)
        try:
            value = _paths(typed) if field.type == "files" else typed
            answer, _ = attachments.resolve(actor, [field], {field.name: value} if typed else {}, from_disk=True)
            return check_input([field], answer)
        except Invalid as error:
            console.print(Text(f"  {printable(error.message)}", "red"))


def _paths(typed: str) -> list[str]:
    """Split a line as a shell does, which is how a terminal writes the files that are dropped on it."""
    try:
        return [path.strip('"') for path in shlex.split(typed, posix=os.name != "nt")]
    except ValueError:
        raise Invalid("a quotation mark opens a path, and none closes it") from None


def _prompt(field: Field) -> str:
    hint = "/".join(map(as_text, field.options or ())) or _HINTS.get(field.type, field.type)
    default = as_text(field.default)
    return f"  {field.label or field.name}{f' ({hint})' if hint else ''}{f' [{default}]' if default else ''}: "
