"""The incoming webhooks of Slack, Teams, Google Chat and Discord. Each is as strict as its service."""

import html
import json
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from tests.standins.base import Reply, StandIn

KEY = "K3yOfTheWebhook0123456789"
LOCATIONS = {
    "slack": f"/services/T01/B01/{KEY}",
    "teams": f"/workflows/1/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig={KEY}",
    "google_chat": f"/v1/spaces/AAAA/messages?key=AIzaOfEveryWebhook&token={KEY}%3D",
    "discord": f"/api/webhooks/4711/{KEY}",
}
HANG_UP = object()


@dataclass
class Post:
    """A message as the channel's readers get it."""

    text: str
    mentions: list[str] = field(default_factory=list)
    labelled_links: list[str] = field(default_factory=list)


class ChatServices(StandIn):
    """`posts` has what was posted. `replies` are given first, in order; `HANG_UP` posts and then gives no reply."""

    def __init__(self):
        super().__init__()
        self.posts, self.replies = [], []

    def webhook(self, service):
        return self.url + LOCATIONS[service]

    def handle_error(self, request, client_address):
        """Print nothing for a connection that was dropped on purpose."""

    def respond(self, request):
        scripted = self.replies.pop(0) if self.replies else None
        if isinstance(scripted, Reply):
            return scripted
        [service] = [name for name, location in LOCATIONS.items() if location[:6] == request.path[:6]]
        expected = urlsplit(LOCATIONS[service])
        is_known = request.path == expected.path and parse_qs(expected.query).items() <= request.query.items()
        is_json = request.headers.get_content_type() == "application/json"
        reply = getattr(self, service)(request, is_known, request.json() if is_json and request.body else {})
        if scripted is HANG_UP:
            raise ConnectionAbortedError
        return reply

    def slack(self, request, is_known, body):
        if not is_known:
            return Reply(b"no_service", 404)
        if not body.get("text"):
            return Reply(b"no_text", 400)
        text = body["text"][:40_000]
        self.posts.append(
            Post(html.unescape(text), re.findall(r"<[!@][^>]*>", text), re.findall(r"<(\w+:.*?)\|", text))
        )
        return Reply(b"ok")

    def teams(self, request, is_known, body):
        """A workflow takes any JSON, and only afterwards fails to post what is no card or too large."""
        if not is_known:
            return Reply({"error": {"code": "AuthorizationFailed"}}, 401)
        if request.method != "POST":
            return Reply({"error": {"code": "TriggerRequestMethodNotValid"}}, 400)
        for attachment in body.get("attachments", ()) if body.get("type") == "message" else ():
            card = attachment["content"]
            is_card = (attachment["contentType"], card["type"]) == (
                "application/vnd.microsoft.card.adaptive",
                "AdaptiveCard",
            )
            if is_card and "1.2" <= card["version"] <= "1.5" and len(_compact(card)) <= 28 * 1024:
                markdown = " ".join(block["text"] for block in card["body"] if block["type"] == "TextBlock")
                lines = [
                    block.get("text") or "".join(run["text"] for run in block["inlines"]) for block in card["body"]
                ]
                lines += [action["url"] for action in card.get("actions", ())]
                mentions = [entity["text"] for entity in card.get("msteams", {}).get("entities", ())]
                self.posts.append(Post("\n".join(lines), mentions, re.findall(r"\]\((.*?)\)", markdown)))
        return Reply(status=202)

    def google_chat(self, request, is_known, body):
        def refusal(message, status=400):
            return Reply({"error": {"code": status, "message": message}}, status)

        if unknown := body.keys() - {"text", "cardsV2", "fallbackText", "thread"}:
            return refusal(f'Invalid JSON payload received. Unknown name "{min(unknown)}": Cannot find field.')
        if not is_known:
            return refusal(f"Invalid request token {request.query['token'][0]}", 401)
        if not (text := body.get("text")):
            return refusal("Message cannot be empty.")
        if len(request.body) > 32_000:
            return refusal("Message is too large.")
        self.posts.append(Post(text, re.findall(r"<users/[^>]*>", text), re.findall(r"<(\w+:.*?)\|", text)))
        return Reply({"name": "spaces/AAAA/messages/1"})

    def discord(self, request, is_known, body):
        if not is_known:
            return Reply({"message": "Invalid Webhook Token", "code": 50027}, 401)
        if request.method == "GET":
            return Reply({"type": 1, "id": "4711", "token": KEY})
        if not (content := body.get("content")):
            return Reply({"message": "Cannot send an empty message", "code": 50006}, 400)
        if len(content) > 2000:
            return Reply({"message": "Invalid Form Body", "code": 50035}, 400)
        pings = body.get("allowed_mentions", {"parse": ["everyone", "users"]}).get("parse")
        mentions = re.findall(r"@everyone|@here|<@&?\d+>", content) if pings else []
        shown = re.sub(r"(https?://[^\s<]+)|\\(\W|_)|\*\*?|__?|~~", lambda found: found[1] or found[2] or "", content)
        self.posts.append(Post(shown, mentions, re.findall(r"\[.*?\]\((.*?)\)", re.sub(r"\\.", "", content))))
        return Reply({"id": "1"}) if request.query.get("wait") == ["true"] else Reply(status=204)


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
