"""Templates and expressions. Jinja parses them, and `interpreter` walks the tree.

No Python is generated from a member's text, so only what the interpreter implements can run, each piece metered.
"""

from flows.graph.templates.types import Expression, InputKey, Integer, Number, Template, Text, Value
from flows.graph.templates.values import Scope, TemplateError, as_text

__all__ = [
    "Expression",
    "InputKey",
    "Integer",
    "Number",
    "Scope",
    "Template",
    "TemplateError",
    "Text",
    "Value",
    "as_text",
]
