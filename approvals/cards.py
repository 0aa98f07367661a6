"""An approval as the inbox, the chat, the admin and the command show it."""

import json
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from approvals.presenters import ApprovalResponse

_UNSEEN_CATEGORIES = ("Cc", "Cf", "Zl", "Zp")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"


@dataclass(frozen=True)
class ApprovalCard:
    approval: ApprovalResponse

    @property
    def title(self) -> str:
        tool, target = self.approval.tool, self.approval.target
        return escape(f"{tool} on {target}") if tool and target else tool or "Sign-off"

    @property
    def effect(self) -> str:
        return escape(self.approval.effect or "")

    @property
    def reason(self) -> str:
        return escape(self.approval.reason)

    @property
    def asked_because(self) -> str:
        return escape(self.approval.asked_because or "")

    @property
    def arguments(self) -> str:
        return _exact_json(self.approval.arguments) if self.approval.arguments else ""

    @property
    def details(self) -> list[tuple[str, str]]:
        details = self.approval.details.items()
        return [
            (escape(name), escape(value) if isinstance(value, str) else _exact_json(value)) for name, value in details
        ]

    @property
    def result(self) -> str:
        return "" if self.approval.result is None else _exact_json(self.approval.result)


def _exact_json(value: Any) -> str:
    return escape(json.dumps(value, indent=2, ensure_ascii=False))


def escape(text: str) -> str:
    """Escape characters that are invisible or move their neighbours: they could make one text read as another."""

    def escaped(match: re.Match[str]) -> str:
        character = match[0]
        is_selector = "\U000e0100" <= character <= "\U000e01ef"  # these can carry a hidden text
        is_unseen = is_selector or character in _BLANK_LETTERS or unicodedata.category(character) in _UNSEEN_CATEGORIES
        return json.dumps(character)[1:-1] if is_unseen else character

    return re.sub(r"[^\t\n -~]", escaped, text.replace("\r\n", "\n"))
