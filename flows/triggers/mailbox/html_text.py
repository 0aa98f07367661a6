"""The text of a mail that has only HTML."""

import re

from lxml import etree

_UNSEEN = frozenset({"script", "style", "title", "template"})
_PARAGRAPHS = frozenset({"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "table", "ul", "ol", "hr"})
_LINES = frozenset({"div", "tr", "li", "dt", "dd", "section", "article", "header", "footer", "address", "caption"})


def to_text(html: str) -> str:
    """Return the words in lines and paragraphs, with ` | ` between a row's cells and each link's URL after it."""
    parser = etree.HTMLParser(target=(writer := _Writer()), encoding="utf-8", huge_tree=True)
    parser.feed(html.encode(errors="replace") or b" ")
    parser.close()
    return "".join(writer.parts).strip()


class _Writer:
    """The target of lxml's parser. Space between words is held back, so that the widest that is asked for wins."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self._breaks, self._gap = 0, ""
        self._unseen = self._preformatted = 0
        self._link: tuple[str, int] = ("", 0)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._edge(tag, 1)
        if tag == "br":
            self._breaks = min(self._breaks + 1, 2)
        elif tag in ("td", "th"):
            self._gap = " | "
        elif tag == "li":
            self.data("- ")
        elif tag == "img":
            self.data(attributes.get("alt", ""))
        elif tag == "a":
            self._link = (attributes.get("href", "").strip(), len(self.parts))

    def end(self, tag: str) -> None:
        url, start = self._link
        if tag == "a" and url.startswith(("http://", "https://")):
            self._link = ("", 0)
            if url.rstrip("/") not in "".join(self.parts[start:]):
                self.data(f" ({url})")
        self._edge(tag, -1)

    def data(self, text: str) -> None:
        if self._unseen:
            return
        for piece in [text] if self._preformatted else re.split(r"(\s+)", text):
            if piece.isspace() and not self._preformatted:
                self._gap = self._gap or " "
            elif piece:
                self.parts.append(("\n" * self._breaks or self._gap) + piece)
                self._breaks, self._gap = 0, ""

    def close(self) -> None:
        """Do nothing, as lxml requires this method."""

    def _edge(self, tag: str, step: int) -> None:
        self._unseen += step * (tag in _UNSEEN)
        self._preformatted += step * (tag == "pre")
        self._breaks = max(self._breaks, 2 if tag in _PARAGRAPHS else int(tag in _LINES))
