"""Reading a file's bytes as text."""

import re

from qadra.core.errors import Invalid


class UnreadableFile(Invalid):
    code = "unreadable"


def decode(content: bytes, encoding: str = "") -> str:
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise UnreadableFile(f'there is no encoding "{encoding}"') from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        advice = "save it as UTF-8, or give its encoding, such as cp1252, or utf-16 for what Windows calls Unicode"
        raise UnreadableFile(f"it is not {encoding or 'UTF-8'} text; {advice}")
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
