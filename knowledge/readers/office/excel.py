"""Rewriting an Excel file, so that anydoc reads all that its sheets show."""

import re

from flows.files.text import UnreadableFile
from knowledge.readers import markdown
from knowledge.readers.office.package import Element, Package, attribute, child, parse_xml, text_of
from knowledge.readers.office.powerpoint import lines_of, spell_out_scripts
from qadra.core.errors import first_few

MAX_CELLS = 400_000
"""anydoc needs about 3 kB of memory for each."""

_VALUE_END = re.compile(rb"</(?:\w+:)?(?:v|is)>")
_CELLS = re.compile(rb"<((?:\w+:)?sheetData)>.*</\1>", re.DOTALL)
_HIDDEN = re.compile(rb'<(?:\w+:)?(?:row|col) [^<>]*hidden="(?:1|true)"')
_NEVER_CALCULATED = re.compile(rb'(?<!t="str")><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_MARGIN_CODES = re.compile(r'(?:Page )?&P(?: of &N)?|&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[^&])')
_LINK_FORMULA = re.compile(r'HYPERLINK\("([^"]+)"\s*[,)]')


def rewrite(package: Package) -> None:
    main = package.main_part()
    if not main.endswith(".xml"):
        return
    strings: list[str] = []
    for name in package.related(main, "sharedStrings").values():
        with package.editing(name) as root:
            _spell_out_scripts(root)
            strings = list(map(_string, root))
    parts, hidden, uncalculated, cells = package.related(main), [], [], 0
    for listed in package.xml(main).iterfind("{*}sheets/{*}sheet"):
        name, label = parts.get(attribute(listed, "id") or "", ""), f'"{listed.get("name")}"'
        is_shown, content = listed.get("state", "visible") == "visible", package.parts.get(name, b"<none/>")
        if not is_shown or _HIDDEN.search(content):
            hidden.append(label)
        if not is_shown:
            continue
        if (cells := cells + len(_VALUE_END.findall(content))) > MAX_CELLS:
            raise UnreadableFile(f"it has more than {MAX_CELLS:,} filled cells; split it, or save it as CSV")
        if _NEVER_CALCULATED.search(content):
            uncalculated.append(label)
        if re.search(rb"hyperlink |HYPERLINK\(|vertAlign ", content):  # a large sheet is costly to parse
            with package.editing(name) as sheet:
                _spell_out_scripts(sheet)
                _spell_out_links(sheet, package.related(name, "hyperlink"), strings, package.after)
        package.after += _around(package, name, parse_xml(_CELLS.sub(b"", content)))
    package.after = list(dict.fromkeys(package.after))
    if hidden:
        package.warnings.append(f"what is hidden or filtered out in the sheet {first_few(hidden, 5)} is left out")
    if uncalculated:
        found = f"formulas in the sheet {first_few(uncalculated, 5)} have no stored result"
        package.warnings.append(f"{found}; open it in a spreadsheet program and save it")


def _string(element: Element) -> str:
    return text_of([*element.iterfind("{*}t"), *element.iterfind("{*}r/{*}t")])


def _spell_out_scripts(root: Element) -> None:
    for shift in root.iter("{*}vertAlign"):
        text = shift.getparent().getparent().find("{*}t")
        if text is not None and shift.get("val") != "baseline":
            text.text = markdown.script(text.text or "", raised=shift.get("val") == "superscript")


def _spell_out_links(sheet: Element, addresses: dict[str, str], strings: list[str], rest: list[str]) -> None:
    """Put each link's address in its cell. That of a number goes to `rest`, since only anydoc can format one."""
    links = {
        e.get("ref", "").partition(":")[0]: addresses.get(attribute(e, "id") or "") for e in sheet.iter("{*}hyperlink")
    }
    for cell in sheet.iter("{*}c"):
        formula = _LINK_FORMULA.match(cell.findtext("{*}f") or "")
        if not (address := formula[1] if formula else links.get(cell.get("r"))):
            continue
        value = cell.findtext("{*}v") or "".join(map(_string, cell.iterfind("{*}is")))
        if cell.get("t") in ("s", "str", "inlineStr"):
            text = strings[int(value)] if cell.get("t") == "s" else value
            cell[:] = []
            cell.set("t", "inlineStr")
            child(cell, "is", "t", text=markdown.link(text, address))
        else:
            rest.append(markdown.link(value, address))


def _around(package: Package, name: str, sheet: Element) -> list[str]:
    """Return the text of a sheet's text boxes, charts' titles, pictures, headers and footers."""
    found: list[str] = []
    for part in package.related(name, "drawing").values():
        for drawing in map(package.xml, [part, *package.related(part, "chart").values()]):
            spell_out_scripts(drawing)
            found += map(lines_of, drawing.iter("{*}txBody", "{*}rich"))
        found += map(package.mark_picture, package.related(part, "image").values())
    for margin in sheet.iterfind("{*}headerFooter/*"):
        pieces = (_MARGIN_CODES.sub(" ", piece) for piece in (margin.text or "").split("&&"))
        found.append(" ".join("&".join(pieces).split()))
    return found
