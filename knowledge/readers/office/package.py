"""The zip file of XML parts that an Office or OpenDocument file is."""

import io
import posixpath
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from lxml import etree

from flows.files.text import UnreadableFile

MAX_UNZIPPED_BYTES = 200 * 1024 * 1024
PAGE_MARK = "\ufdd0"
"""Starts a paragraph that holds the number of the slide that follows. Unicode keeps this code out of all text."""

Element = Any
"""Parts are searched with `{*}`, for any namespace, since the strict form of Office's formats has its own."""


class Package:
    def __init__(self, content: bytes) -> None:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > MAX_UNZIPPED_BYTES:
            raise UnreadableFile(f"it unpacks to more than {MAX_UNZIPPED_BYTES:,} bytes")
        self.parts = {name: archive.read(name) for name in archive.namelist()}
        self.before: list[str] = []
        self.after: list[str] = []
        """Paragraphs to put before and after the document's own."""
        self.warnings: list[str] = []

    def xml(self, name: str) -> Element:
        """Return a part's root, or an empty element if there is no such part."""
        return parse_xml(self.parts.get(name) or b"<none/>")

    @contextmanager
    def editing(self, name: str) -> Iterator[Element]:
        yield (root := self.xml(name))
        if name in self.parts:
            self.parts[name] = etree.tostring(root, xml_declaration=True, encoding="UTF-8")

    def related(self, name: str, kind: str = "") -> dict[str, str]:
        """Return the parts and addresses that a part refers to, by id: all, or those of one kind."""
        folder, file = posixpath.split(name)
        found = {}
        for each in self.xml(posixpath.join(folder, "_rels", f"{file}.rels")).iter("{*}Relationship"):
            if each.get("Type", "").endswith(f"/{kind}") or not kind:
                target = each.get("Target", "")
                part = posixpath.normpath(posixpath.join(folder, unquote(target))).lstrip("/")
                found[each.get("Id")] = target if each.get("TargetMode") == "External" else part
        return found

    def main_part(self) -> str:
        return next(iter(self.related("", "officeDocument").values()), "")

    def title(self) -> str:
        return self.xml("docProps/core.xml").findtext("{*}title") or self.xml("meta.xml").findtext(".//{*}title") or ""

    def to_bytes(self) -> bytes:
        with zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
            for name, content in self.parts.items():
                archive.writestr(name, content)
        return made.getvalue()


def parse_xml(content: bytes) -> Element:
    return etree.fromstring(content, etree.XMLParser(resolve_entities=False, huge_tree=True))


def attribute(element: Element | None, name: str) -> str | None:
    """Return an attribute in any namespace. Of two with one name, that with a namespace wins."""
    pairs = [] if element is None else sorted(element.attrib.items(), reverse=True)
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), None)


def child(parent: Element, *path: str, text: str | None = None, **attributes: str) -> Element:
    """Add elements, each inside the one before and in the parent's namespace, and return the innermost."""
    for name in path:
        parent = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name))
    parent.attrib.update(attributes)
    parent.text = text
    return parent


def text_of(elements: Iterable[Element]) -> str:
    return "".join(element.text or "" for element in elements)
