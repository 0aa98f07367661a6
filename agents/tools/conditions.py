"""The expression in a tool's rule, which says whether one call needs an approval. If it cannot say, the call does."""

from typing import Any

from django.conf import settings

from flows.graph.templates import Expression, Scope, TemplateError
from qadra.core.errors import Invalid, QadraError, did_you_mean
from qadra.core.jsonvalues import describe

ALWAYS, NEVER = "always", "never"
NAMES = ("arguments", "target", "agent", "untrusted")
MAX_CHARACTERS = 2_000


def check(expression: str) -> None:
    """Refuse an expression that no call could evaluate."""
    if len(expression) > MAX_CHARACTERS:
        raise Invalid(f"a rule may have {MAX_CHARACTERS:,} characters, not {len(expression):,}")
    try:
        unknown = sorted(Expression(expression).names.difference(NAMES))
    except TemplateError as error:
        raise Invalid(f"the rule cannot be read: {error.message}") from None
    if unknown:
        hint = did_you_mean(unknown[0], [*NAMES, ALWAYS, NEVER]) or f"; it can read {', '.join(NAMES)}"
        raise Invalid(f'the rule reads "{unknown[0]}", which is not set{hint}')


def reason_to_ask(rule: str, values: dict[str, Any]) -> str | None:
    """Return why a call needs an approval under this rule, or None if it needs none. `values` has each of `NAMES`."""
    if rule in (ALWAYS, NEVER):
        return "The tool's rule is `always`." if rule == ALWAYS else None
    try:
        result = Expression(rule).evaluate(Scope(values, settings.QADRA_RAILS))
    except QadraError as error:
        return f"The rule `{rule}` failed: {error.message.rstrip('.?')}."
    if not isinstance(result, bool):
        return f"The rule `{rule}` failed: it gave {describe(result)}, not a boolean."
    return f"The rule `{rule}` holds." if result else None
