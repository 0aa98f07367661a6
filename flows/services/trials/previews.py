"""The values of a form's templates on a state. Nothing is run or stored."""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.conf import settings

from flows.engine.steps import template_time
from flows.graph.keys import RESERVED
from flows.graph.templates import Expression, Scope, Text, Value, as_text
from flows.services.trials import states
from flows.services.trials.schemas import Preview, PreviewRequest, RenderedTemplate, TemplateText, TriedNode
from qadra.core import jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import QadraError

MAX_CHARACTERS = 2_000


def preview(actor: Actor, request: PreviewRequest) -> Preview:
    state, rails = states.of(actor, request), settings.QADRA_RAILS
    execution_id = str(request.execution_id or UUID(int=0))
    own = {"execution_id": execution_id, "user": actor.name, "now": template_time(datetime.now(UTC))}
    scope = Scope({**state.values, RESERVED: own}, rails)
    deadline = time.thread_time() + rails.template_seconds
    item = _first_item(request.node, scope)
    in_item = replace(scope, names={**scope.names, **item})
    rendered = [
        _rendered(template, scope if template.text == request.node.data.get("items") else in_item)
        if time.thread_time() < deadline
        else RenderedTemplate(value=None, error="not shown, since the templates before it took too long")
        for template in request.templates
    ]
    return Preview(templates=rendered, item=item, past=state.past if request.with_past else None)


def _first_item(node: TriedNode, scope: Scope) -> dict[str, Any]:
    """Return the names that a Map or a Loop gives its first item. Its other options may be half typed."""
    if node.type not in ("Map", "Loop"):
        return {}
    item_key, index_key = (as_text(node.data.get(f"{name}_key") or name) for name in ("item", "index"))
    with suppress(QadraError, IndexError):
        return {item_key: Expression(node.data.get("items")).as_list(scope)[0], index_key: 0}
    return {index_key: 0} if node.type == "Loop" else {}


def _rendered(template: TemplateText, scope: Scope) -> RenderedTemplate:
    try:
        shown = _shown(template, scope)
    except QadraError as error:
        return RenderedTemplate(value=None, error=jsonvalues.clean_text(error.message[:MAX_CHARACTERS]))
    cut = shown if len(shown) <= MAX_CHARACTERS else f"{shown[:MAX_CHARACTERS]}…"
    return RenderedTemplate(value=jsonvalues.clean_text(cut), error=None)


def _shown(template: TemplateText, scope: Scope) -> str:
    if template.is_expression:
        return jsonvalues.dumps(Expression(template.text).evaluate(scope), spaced=True)
    if (text := Text(template.text)).is_whole:
        return jsonvalues.dumps(Value(template.text).render(scope), spaced=True)
    return text.render(scope)
