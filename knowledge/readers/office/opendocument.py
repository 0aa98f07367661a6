"""Rewriting an OpenDocument file, so that anydoc reads all that its pages show."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from lxml import etree

from knowledge.readers import markdown
from knowledge.readers.extracted import HAS_COMMENTS
from knowledge.readers.office.package import PAGE_MARK, Element, Package, attribute, child

_URN = "urn:oasis:names:tc:opendocument:xmlns:{}:1.0"
_PARAGRAPH, _CLASS = etree.QName(_URN.format("text"), "p"), etree.QName(_URN.format("presentation"), "class")


def rewrite(package: Package) -> None:
    if b"encryption-data" in package.parts.get("META-INF/manifest.xml", b""):
        return  # anydoc says that it needs a password
    styles = package.xml("styles.xml")
    with package.editing("content.xml") as content:
        if content.find(".//{*}annotation[{*}p]") is not None:
            etree.strip_elements(
                content,
                f"{{{_URN.format('office')}}}annotation",
                "{http://openoffice.org/2009/office}annotation",
                with_tail=False,
            )
            package.warn(HAS_COMMENTS)
        _spell_out_scripts(content, _shifts(styles) | _shifts(content))
        _spell_out_scripts(styles, _shifts(styles))
        _spell_out_controls(content)
        if any([_remove_hidden(content), *map(_empty_hidden_columns, content.iter("{*}table"))]):
            package.warn("what is hidden or filtered out in its sheets is left out")
        is_workbook = content.find("{*}body/{*}spreadsheet") is not None
        for preview in content.findall(".//{*}frame[{*}table]/{*}image"):
            preview.getparent().remove(preview)
        _spell_out_charts(package, content, with_values=not is_workbook)
        if is_workbook:
            package.after += _take_drawings(package, content)
        seen: set[str] = set()
        masters = {attribute(each, "name"): each for each in styles.iter("{*}master-page")}
        footers = {attribute(each, "name"): each.text for each in content.iter("{*}footer-decl", "{*}header-decl")}
        for number, slide in enumerate(content.iterfind("{*}body/{*}presentation/{*}page"), 1):
            etree.strip_elements(slide, "{*}page-number", with_tail=False)  # whose text is "<number>"
            for frame in slide.iterfind("{*}frame"):
                if frame.get(_CLASS) in ("footer", "header", "date-time"):
                    del frame.attrib[_CLASS]
            slide.insert(0, mark := _text_box(slide, f"{PAGE_MARK}{number}"))
            mark.set(_CLASS, "title")
            for use in ("use-header-name", "use-footer-name"):
                _text_box(slide, footers.get(attribute(slide, use) or ""))
            for text in _behind(masters.pop(attribute(slide, "master-page-name"), [])):
                if text not in seen:
                    seen.add(text)
                    _text_box(slide, text)
        if content.find("{*}body/{*}presentation") is None:
            package.before += dict.fromkeys(_margins(styles, "header"))
            package.after += dict.fromkeys(_margins(styles, "footer"))


def _shifts(root: Element) -> dict[str | None, bool]:
    """Return whether each style that shifts its text raises it."""
    found = {}
    for style in root.iter("{*}style"):
        position = attribute(style.find("{*}text-properties"), "text-position") or "0"
        if not re.match(r"-?0+(\.0+)?(%|\s|$)", position):
            found[attribute(style, "name")] = not position.startswith(("sub", "-"))
    return found


def _spell_out_scripts(root: Element, shifts: dict[str | None, bool]) -> None:
    for span in root.iter("{*}span"):
        if (raised := shifts.get(attribute(span, "style-name"))) is not None:
            for holder in span.iter("{*}span", "{*}a") if span.find(".//{*}note") is None else []:
                holder.text = markdown.script(holder.text or "", raised=raised)


def _remove_hidden(content: Element) -> bool:
    """Remove hidden words, sheets and rows, and return whether there were any such sheets or rows."""
    styles = content.iterfind("{*}automatic-styles/{*}style")
    hiding = {
        attribute(style, "name") for style in styles if any(attribute(e, "display") in ("none", "false") for e in style)
    }
    found = False
    for element in list(content.iter("{*}span", "{*}table", "{*}table-row")):
        if attribute(element, "style-name") in hiding or attribute(element, "visibility") in ("collapse", "filter"):
            found = found or etree.QName(element).localname != "span"
            element.text, element[:] = None, []
    return found


def _empty_hidden_columns(table: Element) -> bool:
    """Empty the cells of a sheet's hidden columns, and return whether any had text."""
    hidden = [
        place
        for place, column in _placed(table.iter("{*}table-column"))
        if attribute(column, "visibility") == "collapse"
    ]
    found = False
    for row in table.iter("{*}table-row") if hidden else []:
        for place, cell in _placed(row):
            is_hidden = any(place[0] in each and place[-1] in each for each in hidden)
            if is_hidden and len(cell) and attribute(cell, "number-columns-spanned") in (None, "1"):
                found, cell[:] = True, []
                for key in [key for key in cell.attrib if "value" in key]:
                    del cell.attrib[key]
    return found


def _placed(elements: Iterable[Element]) -> Iterator[tuple[range, Element]]:
    """Yield each column, or each cell of a row, with the columns over which it is repeated."""
    place = range(0)
    for element in elements:
        place = range(place.stop, place.stop + int(attribute(element, "number-columns-repeated") or 1))
        yield place, element


def _spell_out_charts(package: Package, content: Element, *, with_values: bool) -> None:
    """Put each chart's titles, and the table that it is drawn from, in its frame."""
    for embedded in list(content.iter("{*}object")):
        part = posixpath.normpath(f"{attribute(embedded, 'href')}/content.xml")
        if (chart := package.xml(part).find("{*}body/{*}chart/{*}chart")) is not None:
            frame = embedded.getparent()
            frame[:] = []
            box = child(frame, "text-box")
            box.extend([line for title in chart.iter("{*}title", "{*}subtitle") for line in title])
            box.extend(chart.findall("{*}table") if with_values else [])


def _take_drawings(package: Package, content: Element) -> list[str]:
    """Take the text boxes, charts and pictures off the sheets, and return their text. They are in no table."""
    found = []
    for shape in content.findall(f".//{{*}}table//{{{_URN.format('drawing')}}}*"):
        found += [_words(line).strip() for line in shape.iterfind("{*}p")]
        found.append(package.mark_picture(attribute(shape, "href") or ""))
    etree.strip_elements(content, f"{{{_URN.format('drawing')}}}*", with_tail=False)
    return found


def _spell_out_controls(content: Element) -> None:
    """Put the value of each form's control where it is drawn."""
    for mark in content.iter("{*}fieldmark"):  # a check box that came from Word
        if (attribute(mark, "type") or "").endswith("FORMCHECKBOX"):
            is_on = ("Checkbox_Checked", "true") in [(attribute(e, "name"), attribute(e, "value")) for e in mark]
            mark.tail = f"{markdown.TICKED if is_on else markdown.UNTICKED} {mark.tail or ''}"
    controls = {attribute(each, "id"): each for form in content.iter("{*}form") for each in form}
    for place in list(content.iter("{*}control")):
        control = controls.get(attribute(place, "control") or "")
        value = attribute(control, "current-value") or ""
        if control is not None and etree.QName(control).localname in ("checkbox", "radio"):
            is_on = attribute(control, "current-state") == "checked" or attribute(control, "current-selected") == "true"
            value = f"{markdown.TICKED if is_on else markdown.UNTICKED} {attribute(control, 'label') or ''}"
        place.tag, place.text = etree.QName(_URN.format("text"), "span"), f" {value.strip()} "


def _behind(master: Iterable[Element]) -> Iterator[str]:
    """Yield the words that a master shows on its slides, and not its prompts."""
    for shape in master:
        if not shape.get(_CLASS) and etree.QName(shape).localname != "notes":
            yield from map(_words, shape.iter("{*}p"))


def _text_box(slide: Element, text: str | None) -> Element:
    box = child(slide, "frame", "text-box")
    etree.SubElement(box, _PARAGRAPH).text = text
    return box.getparent()


def _margins(styles: Element, kind: str) -> Iterator[str]:
    for margin in styles.iterfind("{*}master-styles/{*}master-page/*"):
        if etree.QName(margin).localname.startswith(kind) and attribute(margin, "display") != "false":
            lines = (" ".join(_words(line).split()) for line in margin.iter("{*}p", "{*}h"))
            yield from (line for line in lines if re.search(r"\w", re.sub(r"^Page\b( of)?", "", line)))


def _words(element: Element) -> str:
    """Return a paragraph's text, without the fields that differ from page to page."""
    name = etree.QName(element).localname
    if name in ("s", "tab", "line-break", "page-number", "page-count", "sheet-name", "frame"):
        return " "
    text = (element.text or "") + "".join(_words(inner) + (inner.tail or "") for inner in element.iterchildren("*"))
    return markdown.link(text, attribute(element, "href") or "") if name == "a" else text
