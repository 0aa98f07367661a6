"""Rewriting a PowerPoint file, so that anydoc reads all that its slides show, and says where each begins."""

from collections.abc import Iterator
from copy import deepcopy

from lxml import etree

from knowledge.readers import markdown
from knowledge.readers.office.package import PAGE_MARK, Element, Package, attribute, child, text_of


def rewrite(package: Package) -> None:
    main = package.main_part()
    slides = package.related(main, "slide")
    seen: set[str] = set()
    for number, listed in enumerate(package.xml(main).iterfind("{*}sldIdLst/{*}sldId"), 1):
        with package.editing(name := slides.get(attribute(listed, "id") or "", "")) as slide:
            spell_out_scripts(slide)
            _link_words_of_shapes(slide)
            for placeholder in list(slide.iter("{*}ph")):
                if placeholder.get("type") in ("ftr", "hdr", "dt"):
                    placeholder.getparent().remove(placeholder)  # which makes it an ordinary text box
            if (shapes := slide.find("{*}cSld/{*}spTree")) is not None:
                shapes.insert(0, _shape(shapes, f"{PAGE_MARK}{number}", is_title=True))
                for text in _behind(package, name, slide, seen):
                    _shape(shapes, text)
        for notes in package.related(name, "notesSlide").values():
            with package.editing(notes) as root:
                spell_out_scripts(root)


def spell_out_scripts(root: Element) -> None:
    """Write out the superscripts and subscripts of DrawingML, which is the text of slides and of Excel's text boxes."""
    for run in root.iter("{*}r"):
        shift, text = (attribute(run.find("{*}rPr"), "baseline") or "0").rstrip("%"), run.find("{*}t")
        if text is not None and float(shift):
            text.text = markdown.script(text.text or "", raised=float(shift) > 0)


def lines_of(box: Element) -> str:
    return "\n".join(text_of(line.iter("{*}t")) for line in box.iter("{*}p")).strip()


def _link_words_of_shapes(slide: Element) -> None:
    """Give the link of a shape, such as a button, to its words."""
    for shape in slide.iter("{*}sp"):
        if (link := shape.find("{*}nvSpPr/{*}cNvPr/{*}hlinkClick")) is not None:
            for run in shape.iter("{*}r"):
                if run.find("{*}rPr") is None:
                    run.insert(0, child(run, "rPr"))
                run.find("{*}rPr").append(deepcopy(link))


def _behind(package: Package, name: str, root: Element, seen: set[str]) -> Iterator[str]:
    """Yield the words that a slide's layout and master show on it, unless an earlier slide had them."""
    for kind in ("slideLayout", "slideMaster"):
        name = next(iter(package.related(name, kind).values()), "")
        if root.get("showMasterSp") in ("0", "false") or name in seen:
            return
        seen.add(name)
        spell_out_scripts(root := package.xml(name))
        for shape in root.iter("{*}sp"):
            is_own = shape.find(".//{*}ph") is None and shape.find(".//{*}fld") is None  # no prompt or slide number
            if is_own and (text := lines_of(shape)):
                yield text


def _shape(shapes: Element, text: str, *, is_title: bool = False) -> Element:
    shape = child(shapes, "sp")
    properties = child(shape, "nvSpPr", "nvPr")
    if is_title:
        child(properties, "ph", type="title")
    drawing = etree.QName(shapes).namespace.replace("presentationml", "drawingml")
    child(etree.SubElement(child(shape, "txBody"), etree.QName(drawing, "p")), "r", "t", text=text)
    return shape
