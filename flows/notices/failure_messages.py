"""Writing the message about one failure, or the digest of several."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.template.loader import render_to_string

from flows.notices import failures
from flows.notices.channels import Email, Post, link, one_line
from flows.notices.failures import Failure, Group
from flows.notices.models import FailureKind, Hook, Notice
from flows.services import visibility
from qadra.connections.chat_formats import Message
from qadra.core.actors import ADMIN, OPERATOR, Actor

MAX_GROUPS, MAX_CAUSES = 20, 5
"""How many flows a digest's text names, and how many causes of each. It counts the rest."""


def email(reader: Actor, notices: Sequence[Notice]) -> Email:
    found = failures.read(reader, notices)
    if len(found) == 1:
        subject, template = _headline(found[0]), "notices/failure.txt"
        context: dict[str, Any] = {"failure": found[0]}
    else:
        message = _digest(failures.grouped(found))
        subject, template = message.title, "notices/failures.txt"
        context = {"digest": message, "first": notices[0], "last": notices[-1]}
    return Email(subject=subject, body=render_to_string(template, context | {"headline": subject}))


def post(hook: Hook, notices: Sequence[Notice]) -> Post:
    """Write to a webhook. Its readers are taken to be operators, unless it is for another role."""
    reader = visibility.stranger(hook.tenant, OPERATOR) if hook.role in ("", OPERATOR, ADMIN) else None
    found = failures.read(reader, notices)
    if len(found) > 1:
        message = _digest(groups := failures.grouped(found))
        event = {"event": "failures", "count": len(found), "groups": list(map(_group_json, groups))}
        return Post(message=message, event=event | {"url": message.link})
    [failure] = found
    text = "\n".join(filter(None, [failure.title, failure.explanation]))
    return Post(message=Message(title=_headline(failure), text=text, link=failure.url), event=_failure_json(failure))


def _headline(failure: Failure) -> str:
    """A headline quotes no data, since a subject line is shown and logged more widely than a body."""
    if failure.notice.kind == FailureKind.ITEMS:
        what = _counted(failure.failed_items, "item") if failure.failed_items else "Items"  # it may have been deleted
    else:
        what = "A trigger" if failure.notice.kind == FailureKind.TRIGGER else "An execution"
    return one_line(f"{what} failed: {failure.notice.title}")


def _digest(groups: list[Group]) -> Message:
    flows = list(dict.fromkeys(group.latest.notice.title for group in groups))
    where = f" in {len(flows):,} flows" if flows[1:] else f": {flows[0]}"
    title = one_line(f"{sum(group.count for group in groups):,} more failures{where}")
    if len(groups) == 1:
        return Message(title=title, text="\n".join(_lines(groups[0])), link=groups[0].url)
    parts = ["\n".join([*_lines(group), group.url]) for group in groups[:MAX_GROUPS]]
    if rest := sum(group.count for group in groups[MAX_GROUPS:]):
        parts.append(f"And {rest:,} more.")
    return Message(title=title, text="\n\n".join(parts), link=link("/executions/?status=failed"))


def _lines(group: Group) -> Iterator[str]:
    notice = group.latest.notice
    if notice.kind == FailureKind.TRIGGER:
        what = f"a trigger failed {'once' if group.count == 1 else f'{group.count:,} times'}"
    elif notice.kind == FailureKind.ITEMS:
        what = f"{_counted(group.count, 'execution')} completed with {_counted(group.failed_items, 'failed item')}"
    else:
        what = f"{_counted(group.count, 'execution')} failed"
    yield f"{one_line(notice.title)}: {what}"
    for cause in group.causes[:MAX_CAUSES]:
        yield f"- {cause.count:,}{' such as' * cause.is_example}: {one_line(cause.text, 300)}"
    if rest := sum(cause.count for cause in group.causes[MAX_CAUSES:]):
        yield f"- {rest:,} with other causes"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _flow_json(notice: Notice) -> dict[str, Any]:
    return {"kind": notice.kind, "flow_id": notice.flow_id and str(notice.flow_id), "flow_name": notice.title}


def _failure_json(failure: Failure) -> dict[str, Any]:
    notice, is_of_trigger = failure.notice, failure.notice.kind == FailureKind.TRIGGER
    return {
        "event": "failure",
        **_flow_json(notice),
        "execution_id": None if is_of_trigger else str(notice.subject_id),
        "trigger_id": str(notice.subject_id) if is_of_trigger else None,
        "failed_items": failure.failed_items,
        "summary": notice.summary,
        "cause": failure.cause or None,
        "title": failure.title or None,
        "at": notice.created_at.isoformat(),
        "url": failure.url,
    }


def _group_json(group: Group) -> dict[str, Any]:
    causes = [{"count": cause.count, "cause": cause.text, "is_example": cause.is_example} for cause in group.causes]
    counts = {"count": group.count, "failed_items": group.failed_items}
    return {**_flow_json(group.latest.notice), **counts, "causes": causes, "url": group.url}
