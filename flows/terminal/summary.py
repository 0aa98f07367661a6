"""An execution in words, with the command that takes it further."""

import json
from typing import Any

from flows.services.batches import FailedItem, count_in_words
from flows.services.schemas import ExecutionResponse, QuestionResponse
from flows.status import ExecutionStatus
from qadra.core import jsonvalues
from qadra.llm.usage import Usage

MAX_QUESTIONS = 10
MAX_ITEM_LENGTH = 200
HOW_TO_RAISE = "Raise it with: qadra budget set --usd N [--flow NAME]"


def summary(view: ExecutionResponse) -> str:
    tokens = _usage_suffix(dict(view.usage))
    failed = f", {count_in_words(view.failed_items)}" if view.failed_items else ""
    name = f"{view.flow_name} (draft)" if view.is_draft else view.flow_name
    lines = [f"{name}: {view.status}{failed}{tokens} (execution {view.id})"]
    if view.origin_id:
        lines.append(f"A {view.origin_kind} of {view.origin_id}")
    if view.missing_node_types:
        lines.append(f"It waits for a worker that has the node type {', '.join(view.missing_node_types)}.")
    if view.error:
        lines.append(view.error)
    if view.status == ExecutionStatus.FAILED:
        lines.append(f"Go on from there with: qadra flow retry {view.root_id}")
    if view.status == ExecutionStatus.COMPLETED:
        lines.append(json.dumps(view.output, indent=2, ensure_ascii=False))
    if view.failed_items:
        lines.append(f"List the failed items with: qadra flow failed-items {view.id}")
        if view.status in (ExecutionStatus.COMPLETED, ExecutionStatus.FAILED):
            lines.append(f"Run them, and what follows the Map, again: qadra flow retry {view.root_id} --failed-items")
    questions = [question for question in view.waiting if question.kind != "budget"]
    for question in questions[:MAX_QUESTIONS]:
        lines += [f'node "{question.node_id}" asks: {question.prompt}', *_how_to_answer(view, question)]
    if more := questions[MAX_QUESTIONS:]:
        lines.append(f"and {len(more)} more; --json lists them all")
    if reasons := dict.fromkeys(question.prompt for question in view.waiting if question.kind == "budget"):
        lines += [*reasons, HOW_TO_RAISE, f"A worker then goes on. With none, use: qadra flow resume {view.root_id}"]
    return "\n".join(lines)


def nodes(view: ExecutionResponse) -> str:
    width = max(map(len, view.node_states), default=0)
    return "\n".join(
        f"  {node_id:{width}}  {node['status']}"
        + (f", {node['visits']} visits" if node["visits"] > 1 else "")
        + _usage_suffix(node.get("usage", {}))
        for node_id, node in view.node_states.items()
    )


def failed_items(found: list[FailedItem], *, total: int) -> str:
    lines = []
    for each in found:
        lines.append(each.name + (f" (execution {each.child_id})" if each.child_id else ""))
        if each.error is not None:
            item = jsonvalues.dumps(each.item, spaced=True)
            cut = "..." if item[MAX_ITEM_LENGTH:] else ""
            lines += [f"  item: {item[:MAX_ITEM_LENGTH]}{cut}", f"  error: {each.error}"]
    if total > len(found):
        lines.append(f"and {total - len(found):,} more")
    return "\n".join(lines) or "No item has failed."


def _usage_suffix(counted: dict[str, Any]) -> str:
    return f", {usage}" if (usage := Usage.from_json(counted)) else ""


def _how_to_answer(view: ExecutionResponse, question: QuestionResponse) -> list[str]:
    if question.kind != "input":
        return []
    fields = ", ".join(f"{field['name']} ({field['type']})" for field in question.fields) or "any"
    which = f" --wait-id {question.wait_id}" if len(view.waiting) > 1 else ""
    return [f"  fields: {fields}", f"  qadra flow answer {view.id}{which} --input JSON"]
