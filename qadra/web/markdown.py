"""Markdown as pages show it: a model's reply, and a prompt whose filled-in values stay text.

The parser never sees a prompt's values. Each is replaced by a placeholder of letters and digits, which no value can
guess, and is put back once the structure has been settled.
"""

import re
import secrets
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from qadra.core import file_references
from qadra.core.invisible import escape
from qadra.web import downloads

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_PROMPT_CHARACTERS = 100_000
"""A longer prompt is shown as plain text."""

_MARK = f"v{secrets.token_hex(16)}x"
_PLAIN_WORDS = re.compile(r"[!-~]+( [!-~]+)*")
_PLACEHOLDER = re.compile(rf"{_MARK}(\d+)x")
_FIXES_HOST = re.compile(r"https?://[^/?#]+[/?#]|/(?!/)|/?[?#]|mailto:", re.IGNORECASE)
_WEB_ADDRESS = re.compile(r"https?://([a-z0-9._-]+(?::\d+)?)(?:[/?#]|$)", re.IGNORECASE)
_LEAVES_PATH = re.compile(r"//|[^?#]*/\.\.?(?:[/?#]|$)")


def render(text: str) -> SafeString:
    return _html(_parser(references=True).parse(text))


def render_prompt(text: str, values: Sequence[Sequence[int]] | None) -> SafeString:
    """Render a prompt as Markdown, but for the slices in `values`. With None, all of it is plain text."""
    is_parsed = len(text) <= MAX_PROMPT_CHARACTERS and _MARK not in text
    if values is not None and is_parsed and (html := _Prompt(text, values).html()):
        return html
    return format_html('<p class="prose">{}</p>', escape(text)) if text else SafeString()


@cache
def _parser(*, references: bool) -> "MarkdownIt":
    """Return a parser with HTML and images off. An image would send what is in its URL to another host.

    A prompt has no link references, since a line such as `[Note]: {{ note }}` would define one and disappear.
    """
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"breaks": True}).disable(["image"] if references else ["image", "reference"])


def _html(tokens: list["Token"]) -> SafeString:
    for token in tokens:
        if style := token.attrs.pop("style", None):  # a column's alignment, in a form that the CSP forbids
            token.attrs["class"] = str(style).replace("text-align:", "align-")
    parser = _parser(references=True)
    return mark_safe(parser.renderer.render(tokens, parser.options, {}))


class _Prompt:
    def __init__(self, text: str, slices: Sequence[Sequence[int]]) -> None:
        pieces, position = [], 0
        self._values: list[str] = []
        self._shown: set[int] = set()
        for start, end in sorted(map(tuple, slices)):
            pieces += [escape(text[position:start]), f"{_MARK}{len(self._values)}x"]
            self._values.append(text[max(start, position) : end])
            position = max(position, start, end)
        self._source = "".join(pieces) + escape(text[position:])

    def html(self) -> SafeString | None:
        """Return None if Markdown would drop a value, as it does a cell beyond a table's last column."""
        tokens = _parser(references=False).parse(self._source)
        for token in tokens:
            token.info = ""  # a code block's language, which would be put in an attribute
            if token.children:
                token.children = self._with_links(token.children)
        html = _PLACEHOLDER.sub(lambda match: _as_value(self._take(match)), _html(tokens))
        # An entity such as &#x202e; has become its character by now.
        return mark_safe(escape(html)) if len(self._shown) == len(self._values) else None

    def _take(self, placeholder: re.Match[str]) -> str:
        self._shown.add(index := int(placeholder[1]))
        return self._values[index]

    def _with_links(self, tokens: list["Token"]) -> list["Token"]:
        """Fill in the addresses of links. One that may not be followed is left as its words and its address."""
        result, address, note = [], None, ""
        for token in tokens:
            if token.type == "link_open":
                address, note = self._address(str(token.attrs["href"]))
                title = _PLACEHOLDER.sub(self._take, str(token.attrs.get("title", "")))
                token.attrs = {"href": address or "", "target": "_blank", "rel": "noopener noreferrer"}
                token.attrs |= {"title": title} if title else {}
            if address is not None or token.type not in ("link_open", "link_close"):
                result.append(token)
            if token.type == "link_close" and note:
                shown = format_html(' <span class="leads-to">({})</span>', _as_text(note))
                result.append(token.copy(type="html_inline", nesting=0, content=shown))
        return result

    def _address(self, written: str) -> tuple[str | None, str]:
        """Return a link's address, or None if it is refused, and what the reader must be told of it."""
        if (first := _PLACEHOLDER.search(written)) is None:
            return written, ""
        # Only a value that begins the address is a URL. Any other is one part of it.
        start, rest = (self._take(first), written[first.end() :]) if first.start() == 0 else ("", written)
        address = start.strip() + _PLACEHOLDER.sub(lambda match: quote(self._take(match), safe=""), rest)
        if _FIXES_HOST.match(written[: first.start()]):
            return (None, address) if _LEAVES_PATH.match(address) else (address, "")
        encoded = _parser(references=False).normalizeLink(address)
        return (encoded, found[1].lower()) if (found := _WEB_ADDRESS.match(encoded)) else (None, address)


def _as_value(value: str) -> SafeString:
    return downloads.links(file_references.in_text(value)) or _as_text(value)


def _as_text(value: str) -> SafeString:
    """Return a value as HTML. Unless it is plain words, its direction and its spacing are kept apart from the rest."""
    return format_html("{}" if _PLAIN_WORDS.fullmatch(value) else "<bdi>{}</bdi>", escape(value))
