"""Rewriting a Word file, so that anydoc reads all that its pages show."""

from functools import partial
from itertools import groupby

from lxml import etree

from knowledge.readers import markdown
from knowledge.readers.office.package import Element, Package, attribute, child, text_of

_SYMBOLS = {
    "Symbol": {
        **dict(zip(b"abcdefghijklmnopqrstuvwxyz", "αβχδεφγηιϕκλμνοπθρστυϖωξψζ", strict=True)),
        **dict(zip(b"DFGLPQSWXY\xa3\xa5\xae\xb0\xb1\xb3\xb4\xb7\xb8\xb9\xbb", "ΔΦΓΛΠΘΣΩΞΨ≤∞→°±≥\xd7•÷≠≈", strict=True)),
    },
    "Wingdings": dict(zip(b"\x6f\x71\x72\xa8\x78\xfd\xfe\xfb\xfc\xe0", "☐☐☐☐☒☒☑✗✓→", strict=True)),
    "Wingdings 2": dict(zip(b"\xa3\x4f\x50\x51\x52\x53\x54", "☐✗✓☒☑☒☒", strict=True)),
}
"""What the commonest codes of the symbol fonts show."""


def rewrite(package: Package) -> None:
    main = package.main_part()
    styles = {}
    for name in package.related(main, "styles").values():
        styles = {attribute(style, "styleId"): style for style in package.xml(name).iter("{*}style")}
    for name in [*package.related(main, "footnotes").values(), *package.related(main, "endnotes").values()]:
        with package.editing(name) as notes:
            _spell_out(notes, styles)
    with package.editing(main) as document:
        if (body := document.find("{*}body")) is not None:
            body[:0] = _margins(package, main, document, "header")
            body.extend(_margins(package, main, document, "footer"))
        _spell_out(document, styles)
        package.after += dict.fromkeys(each.get("string", "") for each in document.iter("{*}textpath"))  # watermarks


def _margins(package: Package, main: str, document: Element, kind: str) -> list[Element]:
    """Return the paragraphs and tables of each different header, or footer."""
    parts, found = package.related(main, kind), {}
    for reference in document.iter(f"{{*}}{kind}Reference"):
        name = parts.get(attribute(reference, "id") or "", "")
        margin, addresses = package.xml(name), package.related(name, "hyperlink")
        for link in margin.iter("{*}hyperlink"):
            if texts := list(link.iter("{*}t")):
                _replace(texts, markdown.link(text_of(texts), addresses.get(attribute(link, "id") or "", "")))
        for element in margin.iter(etree.Element):
            for key in [key for key in element.attrib if "/relationships}" in key]:
                del element.attrib[key]  # in the body, the same id would mean something else
        found[text_of(margin.iter("{*}t"))] = margin
    return [block for margin in found.values() for block in margin]


def _spell_out(root: Element, styles: dict[str | None, Element]) -> None:
    """Turn what formatting and form fields show into text."""
    for element in list(root.iter("{*}sym", "{*}noBreakHyphen")):
        element.tag, element.text = etree.QName(etree.QName(element).namespace, "t"), _symbol(element)
    for field in list(root.iter("{*}ffData")):
        if value := _field_value(field):
            run = field.getparent().getparent()
            shown = child(run.getparent(), "r", "t", text=f"{value} ")
            _replace([shown], shown.text)
            run.addprevious(shown.getparent())
    for paragraph in root.iter("{*}p"):
        runs = [run for run in paragraph.iter("{*}r") if next(run.iterancestors("{*}p")) is paragraph]
        style = styles.get(attribute(paragraph.find("{*}pPr/{*}pStyle"), "val") or "")
        inherited = [] if style is None else style.findall("{*}rPr")
        for look, group in groupby(runs, key=partial(_look, styles=styles, inherited=inherited)):
            texts = [text for run in group for text in run.iterfind("{*}t")] if look else []
            if texts and look == "hidden":
                _replace(texts, "")
            elif texts:
                _replace(texts, markdown.script(text_of(texts), raised=look == "superscript"))


def _look(run: Element, styles: dict[str | None, Element], inherited: list[Element]) -> str | None:
    """Return `hidden`, `superscript` or `subscript`, if a run, its character style or its paragraph's style is."""
    if not (own := run.findall("{*}rPr")) and not inherited:
        return None
    style = styles.get(attribute(run.find("{*}rPr/{*}rStyle"), "val") or "")
    layers = [*own, *([] if style is None else style.iterfind("{*}rPr")), *inherited]
    hidden, shift = (
        next((e for layer in layers for e in layer.iterfind(tag)), None) for tag in ("{*}vanish", "{*}vertAlign")
    )
    if _is_on(hidden):
        return "hidden"
    return value if (value := attribute(shift, "val")) in ("superscript", "subscript") else None


def _is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def _replace(texts: list[Element], new: str) -> None:
    for text in texts:
        text.text, new = new, ""
        text.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def _symbol(element: Element) -> str:
    if (code := attribute(element, "char")) is None:
        return "-"
    number = int(code, 16)
    if (font := _SYMBOLS.get(attribute(element, "font") or "")) is None:
        return chr(number) if 0x20 <= number < 0xD800 else "\ufffd"
    return font.get(number & 0xFF, "\ufffd")


def _field_value(field: Element) -> str | None:
    if (box := field.find("{*}checkBox")) is not None:
        states = [*box.iterfind("{*}checked"), *box.iterfind("{*}default"), None]
        return markdown.TICKED if _is_on(states[0]) else markdown.UNTICKED
    entries = [attribute(entry, "val") for entry in field.iterfind("{*}ddList/{*}listEntry")]
    chosen = attribute(field.find("{*}ddList/{*}result"), "val") or attribute(field.find("{*}ddList/{*}default"), "val")
    return dict(enumerate(entries)).get(int(chosen or 0))
