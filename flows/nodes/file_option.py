"""The `files` option of a node, whose values must come from state."""

from collections.abc import Iterable, Iterator
from typing import Any

from flows.graph.spec import Finding
from flows.graph.templates.syntax import is_readable, is_template
from qadra.core.file_references import MAX_FILES, is_file_id


def warnings(values: Iterable[Any]) -> Iterator[Finding]:
    """Yield a warning for the first plain text among values that should each be a file or a list of files."""
    for value in values:
        for each in value[:MAX_FILES] if isinstance(value, list) else [value]:
            if each and isinstance(each, str) and not (is_template(each) or is_file_id(each)):
                name = each[:100] if is_readable(each) else "scan"
                yield Finding(
                    "files", f'"{each[:100]}" is text, not a file; take one from state, as in {{{{ {name} }}}}'
                )
                return
