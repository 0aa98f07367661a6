"""Showing characters that a reader would not see."""

import json
import re
import unicodedata

_UNSEEN_CATEGORIES = ("Cc", "Cf", "Zl", "Zp")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"

_JOINED = r"[\u0620-\u065f\u066e-\u06d3\u0710-\u074f\u0900-\u0dff]"  # Arabic, Syriac and the scripts of India
_UNSPACED = r"[\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3]"  # Thai, Lao, Burmese and Khmer
_EMOJI = r"[\u2194\u2195\u2600-\u27bf\u2b1b\U0001f300-\U0001faff]"
_FLAGS = ("".join(chr(0xE0000 + ord(letter)) for letter in f"gb{land}\x7f") for land in ("eng", "sct", "wls"))
_IN_SPELLING = (
    rf"(?<={_JOINED})(?<!\d)[\u200c\u200d](?![0-9A-Za-z])",
    rf"(?<={_UNSPACED})(?<!\d)[\u200b\u200c](?={_UNSPACED})",
    rf"(?:(?<={_EMOJI})|(?<={_EMOJI}\ufe0f))\u200d(?={_EMOJI})",
    rf"(?<=\U0001f3f4)(?:{'|'.join(_FLAGS)})",
)
"""Where an unseen character is a part of how a word or an emoji is written."""
_NOT_ASCII = re.compile(rf"(?=[^\t\n -~])(?:({'|'.join(_IN_SPELLING)})|.)")


def escape(text: str) -> str:
    """Escape characters that are invisible or move their neighbours: they could make one text read as another."""

    def escaped(match: re.Match[str]) -> str:
        if spelling := match[1]:
            return spelling
        character = match[0]
        is_selector = "\U000e0100" <= character <= "\U000e01ef"  # these can carry a hidden text
        is_unseen = is_selector or character in _BLANK_LETTERS or unicodedata.category(character) in _UNSEEN_CATEGORIES
        return json.dumps(character)[1:-1] if is_unseen else character

    return _NOT_ASCII.sub(escaped, text.replace("\r\n", "\n"))
