"""Writing the message about what waits: one item, or a digest of several in one execution. Either may be a reminder."""

from collections.abc import Sequence
from typing import Any

from django.template.loader import render_to_string

from flows.notices import recipients
from flows.notices.channels import Email, Post, link, one_line
from flows.notices.models import Hook, Notice, NoticeEvent
from flows.services import visibility
from qadra.connections.chat_formats import Message
from qadra.core.actors import Actor


def email(reader: Actor, notices: Sequence[Notice]) -> Email:
    """Write to a member who can act on all of these, and so may read them."""
    headline, notice = _headline(notices), notices[0]
    if len(notices) > 1:
        deadline = min(filter(None, (each.expires_at for each in notices)), default=None)
        context: dict[str, Any] = {"headline": headline, "url": link("/inbox/"), "deadline": deadline}
        return Email(subject=headline, body=render_to_string("notices/waits.txt", context))
    is_assigned = recipients.assignees(notice) is not None
    context = {"headline": headline, "url": _url(notice), "notice": notice, "is_assigned": is_assigned}
    return Email(subject=headline, body=render_to_string("notices/wait.txt", context))


def post(hook: Hook, notices: Sequence[Notice]) -> Post:
    headline, notice = _headline(notices), notices[0]
    if len(notices) > 1:
        ids, url = [str(each.subject_id) for each in notices], link("/inbox/")
        return Post(
            message=Message(title=headline, link=url), event={"event": "reminders", "wait_ids": ids, "url": url}
        )
    prompt = notice.text if hook.with_text and hook.role == notice.role and _is_for_whole_role(notice) else None
    event = {
        "event": notice.event,
        "wait_id": str(notice.subject_id),
        "kind": notice.kind,
        "title": notice.title,
        "prompt": prompt,
        "role": notice.role or None,
        "people": notice.people,
        "expires_at": notice.expires_at and notice.expires_at.isoformat(),
        "url": _url(notice),
    }
    assigned = "" if recipients.assignees(notice) is None else one_line(f"For {', '.join(notice.people)}")
    text = "\n".join(filter(None, [assigned, prompt]))
    return Post(message=Message(title=headline, text=text, link=_url(notice)), event=event)


def _is_for_whole_role(notice: Notice) -> bool:
    """Return whether all holders of a notice's role may read it, as a webhook's readers are taken to be."""
    contents = [visibility.Contents(subject_id=notice.subject_id)]
    return bool(notice.role) and not visibility.withheld(visibility.stranger(notice.tenant, notice.role), contents)


def _headline(notices: Sequence[Notice]) -> str:
    notice = notices[0]
    noun = "approval" if all(each.kind == "approval" for each in notices) else "question"
    if notice.kind == "budget":
        return one_line(notice.title)
    if len(notices) > 1:
        waits = f"{len(notices):,} more {noun}s wait"
    else:
        waits = "An approval waits" if noun == "approval" else "A question waits"
    if notice.event == NoticeEvent.REMINDER:
        waits = f"Reminder: {waits.lower().replace(' wait', ' still wait')}"
    return one_line(f"{waits}: {', '.join(dict.fromkeys(each.title for each in notices))}")


def _url(notice: Notice) -> str:
    return link(f"/inbox/{notice.subject_id}/")
