"""Reading a mail into the names that a trigger's templates have. What cannot be read exactly is noted, not dropped."""

import mimetypes
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email import errors, message_from_bytes
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from email.utils import getaddresses, parsedate_to_datetime
from typing import Any, NamedTuple

from flows.triggers.mailbox import html_text
from qadra.core import charsets, jsonvalues
from qadra.core.errors import Invalid

MAX_ATTACHMENTS = 100
MAX_MULTIPARTS = 100
MAX_LINES = 1_500_000
MAX_TEXT_CHARACTERS = 1_000_000
MAX_HEADER_CHARACTERS = 20_000
MAX_PARAMETERS = 100
"""The parser reads a header again for each of its semicolons, so one with a million would take it many minutes."""

# Mail programs label a text with the older character set that theirs extends.
_SUPERSETS = {
    **dict.fromkeys(["iso-8859-1", "latin1"], "cp1252"),
    **dict.fromkeys(["gb2312", "gbk", "x-gbk"], "gb18030"),
    **dict.fromkeys(["ks_c_5601-1987", "euc-kr"], "cp949"),
    **dict.fromkeys(["shift_jis", "x-sjis", "windows-31j"], "cp932"),
    **dict.fromkeys(["tis-620", "windows-874"], "cp874"),
    "iso-8859-8-i": "iso-8859-8",
}
_ENCODED_WORDS = re.compile(r"((?:=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s+(?==\?))?)+)", re.IGNORECASE)
_MESSAGE_ID = re.compile(r"<[^<>\s]+>")
_DEFECTS = {
    errors.NoBoundaryInMultipartDefect: "its parts cannot be told apart",
    errors.StartBoundaryNotFoundDefect: "its parts cannot be told apart",
    errors.CloseBoundaryNotFoundDefect: "it ends in the middle of a part",
    errors.MissingHeaderBodySeparatorDefect: "a header is malformed, so those after it were read as text",
    errors.InvalidBase64CharactersDefect: "a part's base64 is damaged",
    errors.InvalidBase64LengthDefect: "a part's base64 is damaged",
}
_AUTOMATIC = {
    "auto-submitted": r"(?!no\b)\w",  # RFC 3834
    "precedence": r"bulk|junk|auto.reply",
    "x-autoreply": r"(?!no\b)",
    "x-autorespond": r"",
    "x-failed-recipients": r"",
    "return-path": r"<\s*>",
    "content-type": r"multipart/report",
}


class Attachment(NamedTuple):
    name: str
    content: bytes
    charset: str = ""
    """The encoding that the mail gives for it, if any."""


@dataclass(frozen=True)
class Mail:
    names: dict[str, Any]
    """All the names for templates, but those of files."""
    attachments: list[Attachment]
    plain_parts: list[str]
    """The texts that have no version in HTML, such as a mailing list's footer."""


class _RawHeaders(Compat32):
    """Gives each header as it was sent. The newer policy raises on many a malformed one."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        value = ";".join(value[:MAX_HEADER_CHARACTERS].split(";")[: MAX_PARAMETERS + 1])
        return _decode(value.encode(errors="surrogateescape"), None)[0].replace("\r", "").replace("\n", "")

    def fold_binary(self, name: str, value: str) -> bytes:
        return f"{name}: {value}{self.linesep}".encode(errors="surrogateescape")


_POLICY = _RawHeaders(linesep="\r\n", mangle_from_=False)


def read(content: bytes, *, arrived_at: datetime) -> Mail:
    if content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n") > MAX_LINES:
        raise Invalid(f"it has more than {MAX_LINES:,} lines")
    if len(re.findall(rb"(?i)content-type:\s{0,20}multipart/", content)) > MAX_MULTIPARTS:
        raise Invalid(f"it has more than {MAX_MULTIPARTS} multipart sections")
    try:
        return _Reader().read(_parse(content), arrived_at)
    except Exception as error:  # a malformed mail can raise anything inside the parser
        raise Invalid(f"it is too malformed to read ({type(error).__name__})") from None


def describe(headers: bytes) -> str:
    """Return the words by which a trigger's log names a message."""
    reader, message = _Reader(), _parse(headers)
    subject, sender = (reader.words(message.get(name, ""))[:100] for name in ("subject", "from"))
    return jsonvalues.clean_text(f'the message "{subject}"' + (f" from {sender}" if sender else ""))


def _parse(content: bytes) -> Message:
    return message_from_bytes(content, policy=_POLICY)


def _decode(content: bytes, label: str | None) -> tuple[str, bool]:
    """Return a text, and whether it is certain. Any bytes are Latin-1, so for that label UTF-8 is tried first."""
    label = (label or "utf-8").lower().partition("*")[0]  # an encoded word may name its language after a star
    charset = _SUPERSETS.get(label, label)
    for each in ("utf-8", charset) if charset == "cp1252" else (charset, "utf-8"):
        if (text := charsets.decode(content, each)) is not None:
            return text, each == charset or bool(charsets.codec(charset)) or content.isascii()
    known = charsets.codec(charset)
    is_western = known in (None, "ascii") or (known == "utf-8" and content.decode(errors="ignore").isascii())
    return content.decode("cp1252" if is_western else charset, errors="replace"), False


class _Reader:
    def __init__(self) -> None:
        self.problems: dict[str, None] = {}
        self.attachments: list[Attachment] = []
        self.plain_parts: list[str] = []

    def read(self, message: Message, arrived_at: datetime) -> Mail:
        text, html = self._body(message)
        headers: dict[str, list[str]] = {}
        for name, value in message.raw_items():
            raw = self._text(value.encode(errors="surrogateescape"), None, f"the header {name[:50]}")
            unfolded = re.sub(r"[\r\n]", "", raw).strip()
            headers.setdefault(name.lower(), []).append(self._cut(unfolded, MAX_HEADER_CHARACTERS, "a header"))
        first = {name: values[0] for name, values in headers.items()}
        senders, reply_to, to, cc = (self._addresses(headers, name) for name in ("from", "reply-to", "to", "cc"))
        from_name, sender = senders[0] if senders else ("", "")
        names = {
            "from": sender,
            "from_name": from_name,
            "reply_to": reply_to[0][1] if reply_to else sender,
            "to": [address for _, address in to],
            "cc": [address for _, address in cc],
            "subject": self.words(first.get("subject", "")),
            "text": self._cut(text.strip(), MAX_TEXT_CHARACTERS, "the text"),
            "html": self._cut(html, MAX_TEXT_CHARACTERS, "the HTML"),
            "date": _date(first.get("date", ""), arrived_at).isoformat(),
            "message_id": _one_id(first.get("message-id", "")),
            "in_reply_to": _one_id(first.get("in-reply-to", "")),
            "references": _MESSAGE_ID.findall(first.get("references", "")),
            "is_automatic": _is_automatic(first, sender),
            "headers": {name: self.words(value) for name, value in first.items()},
        }
        return Mail(
            jsonvalues.clean(names | {"problems": list(self.problems)[:20]}), self.attachments, self.plain_parts
        )

    def words(self, header: str) -> str:
        """Return a header's text, with its encoded words (RFC 2047) decoded, on one line."""
        pieces = _ENCODED_WORDS.split(header)
        for place in range(1, len(pieces), 2):
            try:
                decoded = decode_header(pieces[place])
            except errors.HeaderParseError:
                self.problems["a header's base64 is damaged"] = None
            else:
                texts = (raw if isinstance(raw, str) else self._text(raw, label, "a header") for raw, label in decoded)
                pieces[place] = "".join(texts)
        return re.sub(r"[\r\n\t]+", " ", "".join(pieces)).strip()

    def _addresses(self, headers: dict[str, list[str]], name: str) -> list[tuple[str, str]]:
        """Return names and addresses. Names are decoded last, so that one cannot pass for an address."""
        values = [_ENCODED_WORDS.sub(_escape_punctuation, value) for value in headers.get(name, [])]
        found = [(self.words(person), address) for person, address in getaddresses(values) if "@" in address]
        if not found and any("@" in value or name == "from" for value in values):
            self.problems[f"the header {name.title()} has no address that can be read"] = None
        return found

    def _body(self, part: Message) -> tuple[str, str]:
        """Return a part's text and HTML, and keep all else in it as attachments."""
        kind, body = part.get_content_type(), ("", "")
        if part.get_content_maintype() == "multipart" and part.is_multipart():
            body = self._combined(kind, [self._body(inner) for inner in part.get_payload()])  # type: ignore[arg-type]
        elif _is_body(part):
            text = self._text(_content(part), part.get_content_charset(), "the text")
            text = re.sub(r"\r\n?", "\n", text)
            body = (html_text.to_text(text[: 5 * MAX_TEXT_CHARACTERS]), text) if kind == "text/html" else (text, "")
        elif len(self.attachments) < MAX_ATTACHMENTS:
            label = part.get_content_charset() or ""
            self.attachments.append(Attachment(self._file_name(part), _content(part), _SUPERSETS.get(label, label)))
        else:
            self.problems[f"only its first {MAX_ATTACHMENTS} attachments were kept"] = None
        self.problems |= dict.fromkeys(_DEFECTS[type(defect)] for defect in part.defects if type(defect) in _DEFECTS)
        return body

    def _combined(self, kind: str, bodies: list[tuple[str, str]]) -> tuple[str, str]:
        texts, pages = [text.strip() for text, _ in bodies if text.strip()], [html for _, html in bodies if html]
        if kind != "multipart/alternative":
            self.plain_parts += [text.strip() for text, html in bodies if pages and not html]
            return "\n\n".join(texts), "\n".join(pages)
        written = [text for text, html in bodies if text.strip() and not html]
        return next(iter(written or texts), ""), pages[-1] if pages else ""

    def _file_name(self, part: Message) -> str:
        """Return a name with an extension, since a stored file's type is known by that."""
        name = re.split(r"[/\\]", self.words(part.get_filename() or ""))[-1] or "attachment"
        if "." in name:
            return name
        kind = part.get_content_type()
        is_text = part.get_content_maintype() in ("text", "message")
        return name + (mimetypes.guess_extension(kind) or (".txt" if is_text else ""))

    def _text(self, content: bytes, label: str | None, what: str) -> str:
        text, is_certain = _decode(content, label)
        if not is_certain:
            self.problems[f"{what} cannot be read as {(label or 'UTF-8')[:40]}, so some characters may be wrong"] = None
        return text

    def _cut(self, text: str, limit: int, what: str) -> str:
        if len(text) > limit:
            self.problems[f"{what} was cut at {limit:,} characters"] = None
        return text[:limit]


def _escape_punctuation(words: re.Match[str]) -> str:
    """Encode what a sender has left bare in encoded words, and what would there be read as part of an address."""
    return re.sub(r'[<>@,;:"()\[\]\\]', lambda found: f"={ord(found[0]):02X}", words[0])


def _is_body(part: Message) -> bool:
    """Return whether a part is the message's own words. So is a multipart that could not be split."""
    is_text = part.get_content_type() in ("text/plain", "text/html") or part.get_content_maintype() == "multipart"
    return is_text and part.get_content_disposition() != "attachment" and not part.get_filename()


def _content(part: Message) -> bytes:
    payload: Any = part.get_payload() if part.is_multipart() else part.get_payload(decode=True)
    # The parser takes a forwarded message and a delivery report apart, so they are put together again.
    return b"".join(inner.as_bytes() for inner in payload) if isinstance(payload, list) else payload or b""


def _one_id(header: str) -> str:
    return found[0] if (found := _MESSAGE_ID.search(header)) else header


def _date(header: str, arrived_at: datetime) -> datetime:
    try:
        date = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return arrived_at
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def _is_automatic(headers: dict[str, str], sender: str) -> bool:
    is_marked = any(re.match(mark, headers[name], re.I) for name, mark in _AUTOMATIC.items() if name in headers)
    return is_marked or sender.lower().startswith("mailer-daemon@")
