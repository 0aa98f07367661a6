"""Rewriting a PowerPoint file, so that anydoc reads all that its slides show, and says where each begins."""

from lxml import etree

from knowledge.readers import markdown
from knowledge.readers.office.package import PAGE_MARK, Element, Package, attribute, child


def rewrite(package: Package) -> None:
    main = package.main_part()
    slides = package.related(main, "slide")
    for number, listed in enumerate(package.xml(main).iterfind("{*}sldIdLst/{*}sldId"), 1):
        with package.editing(name := slides.get(attribute(listed, "id") or "", "")) as slide:
            spell_out_scripts(slide)
            for placeholder in list(slide.iter("{*}ph")):
                if placeholder.get("type") in ("ftr", "hdr", "dt"):
                    placeholder.getparent().remove(placeholder)  # which makes it an ordinary text box
            if (shapes := slide.find("{*}cSld/{*}spTree")) is not None:
                shapes.insert(0, _title(shapes, f"{PAGE_MARK}{number}"))
        for notes in package.related(name, "notesSlide").values():
            with package.editing(notes) as root:
                spell_out_scripts(root)


def spell_out_scripts(root: Element) -> None:
    """Write out the superscripts and subscripts of DrawingML, which is the text of slides and of Excel's text boxes."""
    for run in root.iter("{*}r"):
        shift, text = (attribute(run.find("{*}rPr"), "baseline") or "0").rstrip("%"), run.find("{*}t")
        if text is not None and float(shift):
            text.text = markdown.script(text.text or "", raised=float(shift) > 0)


def _title(shapes: Element, text: str) -> Element:
    shape = child(shapes, "sp")
    child(shape, "nvSpPr", "nvPr", "ph", type="title")
    drawing = etree.QName(shapes).namespace.replace("presentationml", "drawingml")
    child(etree.SubElement(child(shape, "txBody"), etree.QName(drawing, "p")), "r", "t", text=text)
    return shape
