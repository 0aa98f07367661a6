"""What the incoming webhooks of chat services take, for `post_message` and for notices.

A message is plain text. No format lets it mention anyone, or hide a link behind other words.
"""

import html
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import urlsplit

from qadra.core import jsonvalues
from qadra.core.errors import Invalid

FormatName = Literal["slack", "teams", "google_chat", "discord"]
Payload = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Message:
    title: str = ""
    """One line."""
    text: str = ""
    link: str = ""
    """A URL of Qadra's own, to open from the message."""

    def plain(self) -> str:
        return "\n".join(filter(None, [self.title, self.text, self.link]))


@dataclass(frozen=True, kw_only=True)
class ChatFormat:
    name: FormatName
    label: str
    locations: str
    """A pattern for the host and path of the service's webhooks."""
    write: Callable[[Message], Payload]
    limit: int
    counted_key: str | None = None
    """The key whose characters the limit counts. With None, it counts the bytes of the whole payload."""
    query: Sequence[tuple[str, str]] = ()

    def payload(self, message: Message) -> Payload:
        """Return the JSON to post. A message that is too long for the service is `Invalid`."""
        if (size := self._size(message)) > self.limit:
            unit = "characters" if self.counted_key else "bytes"
            raise Invalid(f"written for {self.label}, the message has {size:,} {unit}, and the limit is {self.limit:,}")
        return self.write(message)

    def shortened(self, message: Message) -> Message:
        """Return the message with as much of its text as the service takes."""
        if self._size(message) <= self.limit:
            return message

        def cut(length: int) -> Message:
            return replace(message, text=f"{message.text[:length]}…")

        too_long = bisect_left(range(len(message.text)), True, key=lambda length: self._size(cut(length)) > self.limit)
        return cut(max(too_long - 1, 0))

    def _size(self, message: Message) -> int:
        payload = self.write(message)
        return len(payload[self.counted_key]) if self.counted_key else jsonvalues.size(payload)


def _slack(message: Message) -> Payload:
    """Slack reads `<…>` as a mention or a link. A preview would make it fetch any URL in the text."""
    text = html.escape(message.plain(), quote=False)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _teams(message: Message) -> Payload:
    """A TextRun, unlike a TextBlock, is not Markdown. Clients differ on its line breaks, so each line is a block."""
    blocks = [_text_run(message.title, weight="Bolder")] if message.title else []
    follows_a_line = False
    for line in message.text.splitlines():
        if line.strip():
            blocks.append(_text_run(line) | ({"spacing": "None"} if follows_a_line else {}))
        follows_a_line = bool(line.strip())
    card: Payload = {"type": "AdaptiveCard", "version": "1.2", "body": blocks, "msteams": {"width": "Full"}}
    if message.link:
        card["actions"] = [{"type": "Action.OpenUrl", "title": "Open in Qadra", "url": message.link}]
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _text_run(text: str, **style: str) -> Payload:
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}


def _google_chat(message: Message) -> Payload:
    """Google Chat reads `<…>` as a mention or a link, and has no escape for it. It refuses any unknown key."""
    return {"text": message.plain().replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")}


_DISCORD_MARKUP = re.compile(
    r"(?P<url>https?://[^\s<\[\]\\]+)|[\\*_~`|<>\[\]]|@(?=everyone|here)|^(?P<indent> *)[#-]", re.MULTILINE
)
_SUPPRESS_EMBEDS = 4


def _discord(message: Message) -> Payload:
    title = message.title and f"**{_without_markdown(message.title)}**"
    content = replace(message, title=title, text=_without_markdown(message.text)).plain()
    return {"content": content, "allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS}


def _without_markdown(text: str) -> str:
    """Escape Discord's Markdown, except in a bare URL, where a backslash would become part of the address."""
    return _DISCORD_MARKUP.sub(lambda found: found["url"] or f"{found['indent'] or ''}\\{found[0][-1]}", text)


SLACK = ChatFormat(
    name="slack",
    label="Slack",
    locations=r"hooks\.slack(-gov)?\.com/services/.*",  # Workflow Builder's, on the same host, take other keys
    write=_slack,
    limit=40_000,
    counted_key="text",
)
TEAMS = ChatFormat(
    name="teams",
    label="Teams",
    locations=r"[^/]+\.(logic\.azure|api\.powerplatform|webhook\.office)\.com/.*",
    write=_teams,
    limit=28_000,
)
GOOGLE_CHAT = ChatFormat(
    name="google_chat", label="Google Chat", locations=r"chat\.googleapis\.com/.*", write=_google_chat, limit=32_000
)
DISCORD = ChatFormat(
    name="discord",
    label="Discord",
    locations=r"(\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/[^/]+/[^/]+/?",  # with /slack after it, it is Slack's
    write=_discord,
    limit=2_000,
    counted_key="content",
    query=[("wait", "true")],  # or it reports no failure to save the message
)
FORMATS: dict[str, ChatFormat] = {each.name: each for each in (SLACK, TEAMS, GOOGLE_CHAT, DISCORD)}


def for_url(url: str) -> ChatFormat | None:
    """Return the format of the service whose webhook this is, if the URL shows it."""
    parts = urlsplit(url)
    return next(
        (each for each in FORMATS.values() if re.fullmatch(each.locations, f"{parts.hostname}{parts.path}")), None
    )
