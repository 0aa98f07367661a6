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
from knowledge.readers import kinds
from knowledge.readers.extracted import PICTURE_MARK

MAX_UNZIPPED_BYTES = 200 * 1024 * 1024
MIN_PICTURE_BYTES = 8000
"""A smaller picture is taken for an icon or a logo, and is not worth OCR."""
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
        self.pictures: list[int] = []
        """The place, among the parts, of each picture that has been given a mark."""

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def mark_picture(self, name: str) -> str:
        """Return the paragraph that stands for a picture's words, the first time that the picture is shown."""
        if len(self.parts.get(name, b"")) < MIN_PICTURE_BYTES:
            return ""
        suffix = posixpath.splitext(name)[1].lower()
        if not suffix or kinds.KINDS.get(suffix) != kinds.PICTURE:
            self.warn(f"any words in its {suffix or 'embedded'} pictures are left out")
        elif (number := list(self.parts).index(name)) not in self.pictures:
            self.pictures.append(number)
            return f"{PICTURE_MARK}{number}"
        return ""

    def has_comments(self) -> bool:
        """Return whether Word, Excel or PowerPoint has stored any. Some programs write the part with none in it."""
        names = (name for name in self.parts if "/comments" in name and name.endswith(".xml"))
        return any(len(self.xml(name)) for name in names)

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
