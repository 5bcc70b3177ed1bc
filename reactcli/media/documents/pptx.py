"""Converts PowerPoint's .pptx format. Slides are numbered and hidden content is removed before parsing."""

from collections.abc import Iterable, Iterator

import anydoc
from lxml import etree

from reactcli.media.documents.markdown import MarkdownWriter, add_missing_words_note, parse_document
from reactcli.media.documents.package import (
    Element,
    Package,
    build_element,
    extract_paragraph_runs,
    extract_plain_text,
    get_attribute,
    is_true,
)
from reactcli.media.documents.result import (
    HIDDEN_TEXT_NOTE,
    ConvertedDocument,
    enclose,
    format_annotation,
    format_ranges,
    is_page_number,
)
from reactcli.media.documents.symbols import (
    PRIVATE_USE,
    is_symbol_font,
    translate_symbols,
    translate_tick_bullet,
)

_DRAWING_NAMESPACE = "http://schemas.openxmlformats.org/drawingml/2006/main"


def convert(data: bytes, name: str) -> ConvertedDocument:
    package = Package(data, name)
    main_part = package.find_main_part("ppt/presentation.xml")
    parts = package.find_related(main_part, "slide")
    slides = []
    hidden = []
    notes = []
    layouts: dict[str, None] = {}
    for number, entry in enumerate(package.read_xml(main_part).findall("{*}sldIdLst/{*}sldId"), 1):
        part = next(parts[value] for key, value in entry.attrib.items() if key.endswith("}id"))
        slide = package.read_xml(part)
        if is_true(slide.get("show", "true")):
            notes += _prepare_slide(package, part, number)
            slides.append(slide)
            layouts |= dict.fromkeys(package.find_related(part, "slideLayout").values())
        else:
            hidden.append(number)
            entry.getparent().remove(entry)
    if not slides:
        return ConvertedDocument("")
    converted = write_slides(parse_document(package.to_bytes(), name, "pptx"), hidden)
    converted.append(_format_background_texts(package, layouts))
    converted.notes += notes
    for slide in slides:
        etree.strip_elements(slide, "{*}Fallback", "{*}fld", "{*}oMath")
    add_missing_words_note(converted, (runs for slide in slides for runs in extract_paragraph_runs(slide)))
    return converted


def write_slides(document: anydoc.Document, hidden_slides: list[int]) -> ConvertedDocument:
    """Render a presentation as Markdown. anydoc returns each slide's speaker notes as a block quote."""
    converted = MarkdownWriter(quote_label="[speaker notes]").write(document)
    if hidden_slides:
        converted.notes.append(f"Hidden and left out: {format_ranges('slide', hidden_slides)}.")
    return converted


def _prepare_slide(package: Package, part: str, number: int) -> list[str]:
    """Remove a slide's hidden shapes, and add its number, links and comments as text. Return any notes."""
    shapes = package.read_xml(part).find("{*}cSld/{*}spTree")
    notes = []
    urls = {
        relationship.get("Id"): relationship.get("Target")
        for relationship in package.read_relationships(part)
        if relationship.get("TargetMode")
    }
    for properties in list(shapes.iter("{*}cNvPr")):
        shape = properties.getparent().getparent()
        if is_true(properties.get("hidden", "")):
            notes.append(HIDDEN_TEXT_NOTE)
            shape.getparent().remove(shape)
        elif url := urls.get(get_attribute(properties.find("{*}hlinkClick"), "id")):
            shape.addnext(_build_text_box(shapes, format_annotation("link", url)))
    for placeholder in list(shapes.iter("{*}ph")):
        if placeholder.get("type") in ("ftr", "dt"):  # anydoc skips footer and date placeholders
            placeholder.getparent().remove(placeholder)
    for root in (shapes, *map(package.read_xml, package.find_related(part, "notesSlide").values())):
        _apply_run_formats(root)
    shapes.insert(0, _build_text_box(shapes, f"[slide {number}]"))
    for comments in filter(package.has, package.find_related(part, "comments").values()):
        for comment in package.read_xml(comments):
            text = comment.findtext("{*}text") or extract_plain_text(comment)
            shapes.append(_build_text_box(shapes, format_annotation("comment", text)))
    return notes


def _apply_run_formats(root: Element) -> None:
    """Translate symbol fonts, mark superscripts and subscripts, and copy tick bullets into the text."""
    for run in root.iter("{*}r"):
        text = run.find("{*}t")
        if text is None:
            continue
        for font in run.iterfind("{*}rPr/*[@typeface]"):
            applies = font.tag.endswith("latin") or PRIVATE_USE.search(text.text or "")
            if applies and is_symbol_font(font.get("typeface")):
                text.text = translate_symbols(text.text or "", font.get("typeface"))
        baseline = get_attribute(run.find("{*}rPr"), "baseline")
        if baseline.strip("0%"):
            tag = "sub" if baseline.startswith("-") else "sup"
            text.text = enclose(text.text or "", f"<{tag}>", f"</{tag}>")
    for bullet in root.iterfind(".//{*}p/{*}pPr/{*}buChar"):
        style = bullet.getparent()
        tick = translate_tick_bullet(
            bullet.get("char", ""), get_attribute(style.find("{*}buFont"), "typeface")
        )
        if tick and extract_plain_text(style.getparent()):
            style.addnext(build_element(style, "r", build_element(style, "t", text=f"{tick} ")))


def _format_background_texts(package: Package, layouts: Iterable[str]) -> Iterator[str]:
    """Yield the text on slide layouts and masters, except in placeholders, which only hold sample text."""
    for layout in layouts:
        for part in (layout, *package.find_related(layout, "slideMaster").values()):
            for shape in package.read_xml(part).iter("{*}sp"):
                text = extract_plain_text(shape).replace("‹#›", "")  # the placeholder for the slide number
                if shape.find(".//{*}ph") is None and not is_page_number(text):
                    yield format_annotation("on the slides' background", text)


def _build_text_box(shapes: Element, text: str) -> Element:
    paragraph = etree.Element(f"{{{_DRAWING_NAMESPACE}}}p")
    paragraph.append(build_element(paragraph, "pPr", build_element(paragraph, "buNone")))
    paragraph.append(build_element(paragraph, "r", build_element(paragraph, "t", text=text)))
    return build_element(shapes, "sp", build_element(shapes, "txBody", paragraph))
