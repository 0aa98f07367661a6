"""Reading a file's bytes as text."""

import re

from qadra.core import charsets
from qadra.core.errors import Invalid


class UnreadableFile(Invalid):
    code = "unreadable"


def decode(content: bytes, encoding: str = "") -> str:
    """Decode by the byte order mark, or else as `encoding`, or else as UTF-8."""
    encoding = charsets.marked(content) or encoding
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise UnreadableFile(f'there is no encoding "{encoding}"') from None
    except UnicodeError:
        text = "\0"
    if 0 < text.count("\0") < len(text) / 20:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UnreadableFile(f"line {line} has a NUL character, which no text has; remove it, or give its encoding")
    if "\0" in text:
        advice = f"save it as UTF-8, or give its encoding, such as {_likely_encoding(content)}"
        raise UnreadableFile(f"it is not {encoding or 'UTF-8'} text; {advice}")
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))


def _likely_encoding(content: bytes) -> str:
    """Return the encoding to suggest. In UTF-16, every other byte of a Latin text is zero."""
    first, second = content[0:2000:2].count(0), content[1:2000:2].count(0)
    return "cp1252" if first == second else "utf-16-le" if second > first else "utf-16-be"
