"""The encoding of a reply or a web page. It is what that says, and is never guessed."""

import codecs
import re

from qadra.core.errors import QadraError

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # which begins as UTF-16's does
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_NOT_CHARSETS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "undefined")
_WESTERN = ("iso8859-1", "iso8859-15", "cp1252")
_WINDOWS_ONLY = re.compile(rb"[\x80-\x9f]")
"""These are control characters in Latin-1, which no text has. In cp1252 they are the euro sign, quotes and dashes."""
_NO_ACCIDENT = re.compile(rb"(?:[^\xc2-\xf4]*+.){3}", re.DOTALL)
"""Three characters of UTF-8 beyond ASCII. A word in another encoding can be one or two by chance."""


class Undecodable(QadraError):
    """A reply's bytes are not text in the encoding that it was read in."""

    code = "undecodable"


def codec(charset: str) -> str | None:
    """Return Python's name for a character set, or None if there is no such one."""
    try:
        name = codecs.lookup(charset).name
        return None if name in _NOT_CHARSETS or not "a".encode(name) else name
    except (LookupError, ValueError):
        return None


def marked(body: bytes) -> str | None:
    """Return the encoding that a byte order mark gives."""
    return next((charset for mark, charset in _BYTE_ORDER_MARKS.items() if body.startswith(mark)), None)


def declared(body: bytes, content_type: str, in_header: str | None) -> str:
    """Return the encoding that a byte order mark gives, or else the header, or else an HTML or XML document itself."""
    if charset := marked(body):
        return charset
    if in_header and codec(in_header) != "utf-8" and content_type.endswith("json") and _is_utf8(body):
        return "utf-8"  # JSON is, and its media type has no charset (RFC 8259)
    charset = in_header or _in_document(body, content_type)
    return "cp1252" if codec(charset) == "iso8859-1" and _WINDOWS_ONLY.search(body) else charset


def _in_document(body: bytes, content_type: str) -> str:
    if not content_type.endswith(("html", "xml")) or _is_utf8(body):
        return "utf-8"
    from bs4.dammit import EncodingDetector  # it is slow to import

    own = EncodingDetector.find_declared_encoding(body[:4096], is_html=content_type.endswith("html"))
    return own if own and not own.startswith("utf") else "utf-8"  # a declaration in ASCII is not in UTF-16


def is_doubtful(body: bytes, charset: str) -> bool:
    """Return whether a body is in another encoding, though reading it in this one may raise no error.

    It is if it has a NUL, as UTF-16 read as another has, or if it is UTF-8 under another label.
    """
    if b"\0" in body:
        return decode(body, charset) is None
    if (name := codec(charset)) == "utf-8" or body.isascii() or not _is_utf8(body):
        return False
    return name in _WESTERN or bool(_NO_ACCIDENT.match(body))


def decode(body: bytes, charset: str, *, allows_nul: bool = False) -> str | None:
    """Return the text, or None if these bytes are none."""
    try:
        text = body.decode(name) if (name := codec(charset)) else None
    except UnicodeError:
        return None
    return None if text is None or ("\0" in text and not allows_nul) else text.removeprefix("\ufeff")


def _is_utf8(body: bytes) -> bool:
    return decode(body, "utf-8") is not None
