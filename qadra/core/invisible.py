"""Showing characters that a reader would not see."""

import json
import re
import unicodedata

_UNSEEN_CATEGORIES = ("Cc", "Cf", "Zl", "Zp")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"


def escape(text: str) -> str:
    """Escape characters that are invisible or move their neighbours: they could make one text read as another."""

    def escaped(match: re.Match[str]) -> str:
        character = match[0]
        is_selector = "\U000e0100" <= character <= "\U000e01ef"  # these can carry a hidden text
        is_unseen = is_selector or character in _BLANK_LETTERS or unicodedata.category(character) in _UNSEEN_CATEGORIES
        return json.dumps(character)[1:-1] if is_unseen else character

    return re.sub(r"[^\t\n -~]", escaped, text.replace("\r\n", "\n"))
