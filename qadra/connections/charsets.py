"""The encoding of a reply. It is what the reply says, and is never guessed."""

import codecs

from qadra.core.errors import QadraError

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # which begins as UTF-16's does
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_NOT_CHARSETS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "undefined")
_SERVERS_DEFAULTS = ("iso8859-1", "cp1252")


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


def declared(body: bytes, content_type: str, in_header: str | None) -> str:
    """Return the encoding that a byte order mark gives, or else the header, or else an HTML or XML document itself."""
    marked = (charset for mark, charset in _BYTE_ORDER_MARKS.items() if body.startswith(mark))
    if charset := next(marked, in_header):
        return charset
    if not content_type.endswith(("html", "xml")) or _is_utf8(body):
        return "utf-8"
    from bs4.dammit import EncodingDetector  # it is slow to import

    own = EncodingDetector.find_declared_encoding(body[:4096], is_html=content_type.endswith("html"))
    return own if own and not own.startswith("utf") else "utf-8"  # a declaration in ASCII is not in UTF-16


def is_doubtful(body: bytes, charset: str) -> bool:
    """Return whether UTF-8 is labelled as Latin-1, in which any bytes can be read, so that no error would show it."""
    return codec(charset) in _SERVERS_DEFAULTS and not body.isascii() and _is_utf8(body)


def decode(body: bytes, charset: str) -> str | None:
    """Return the text, or None if these bytes are none. No text has a NUL, and UTF-16 read as another has many."""
    try:
        text = body.decode(name) if (name := codec(charset)) else None
    except UnicodeError:
        return None
    return None if text is None or "\0" in text else text.removeprefix("\ufeff")


def _is_utf8(body: bytes) -> bool:
    return decode(body, "utf-8") is not None
