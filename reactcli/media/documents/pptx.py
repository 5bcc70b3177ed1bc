"""PowerPoint's .pptx. anydoc reads it once each slide has its number, and what is hidden is taken out."""

from collections.abc import Iterable, Iterator

import anydoc
from lxml import etree

from reactcli.media.documents.markdown import MarkdownWriter, note_missing_words, parse
from reactcli.media.documents.package import (
    Element,
    Package,
    attribute,
    is_on,
    new_element,
    paragraph_pieces,
    plain_words,
)
from reactcli.media.documents.result import (
    HIDDEN_TEXT,
    Converted,
    enclosed,
    is_page_number,
    labelled,
    numbered,
)
from reactcli.media.documents.symbols import PRIVATE_USE, is_symbol_font, symbol_text, tick_of_bullet

_DRAWING = "http://schemas.openxmlformats.org/drawingml/2006/main"


def convert(data: bytes, name: str) -> Converted:
    package = Package(data, name)
    main = package.main_part("ppt/presentation.xml")
    parts = package.related(main, "slide")
    slides, hidden, notes = [], [], []
    layouts: dict[str, None] = {}
    for number, entry in enumerate(package.xml(main).findall("{*}sldIdLst/{*}sldId"), 1):
        part = next(parts[value] for key, value in entry.attrib.items() if key.endswith("}id"))
        slide = package.xml(part)
        if is_on(slide.get("show", "true")):
            notes += _prepare(package, part, number)
            slides.append(slide)
            layouts |= dict.fromkeys(package.related(part, "slideLayout").values())
        else:
            hidden.append(number)
            entry.getparent().remove(entry)
    if not slides:
        return Converted("")
    converted = write_slides(parse(package.to_bytes(), name, "pptx"), hidden)
    converted.append(_background_texts(package, layouts))
    converted.notes += notes
    for slide in slides:
        etree.strip_elements(slide, "{*}Fallback", "{*}fld", "{*}oMath")
    note_missing_words(converted, (pieces for slide in slides for pieces in paragraph_pieces(slide)))
    return converted


def write_slides(document: anydoc.Document, hidden_slides: list[int]) -> Converted:
    """anydoc gives a slide's speaker notes as a quotation."""
    converted = MarkdownWriter(quote_label="[speaker notes]").write(document)
    if hidden_slides:
        converted.notes.append(f"Hidden and left out: {numbered('slide', hidden_slides)}.")
    return converted


def _prepare(package: Package, part: str, number: int) -> list[str]:
    shapes, notes = package.xml(part).find("{*}cSld/{*}spTree"), []
    addresses = {
        each.get("Id"): each.get("Target") for each in package.relationships(part) if each.get("TargetMode")
    }
    for properties in list(shapes.iter("{*}cNvPr")):
        shape = properties.getparent().getparent()
        if is_on(properties.get("hidden", "")):
            notes.append(HIDDEN_TEXT)
            shape.getparent().remove(shape)
        elif address := addresses.get(attribute(properties.find("{*}hlinkClick"), "id")):
            shape.addnext(_text_box(shapes, labelled("link", address)))
    for placeholder in list(shapes.iter("{*}ph")):
        if placeholder.get("type") in ("ftr", "dt"):  # anydoc skips these
            placeholder.getparent().remove(placeholder)
    for root in (shapes, *map(package.xml, package.related(part, "notesSlide").values())):
        _apply_run_formats(root)
    shapes.insert(0, _text_box(shapes, f"[slide {number}]"))
    for comments in filter(package.has, package.related(part, "comments").values()):
        for comment in package.xml(comments):
            shapes.append(
                _text_box(shapes, labelled("comment", comment.findtext("{*}text") or plain_words(comment)))
            )
    return notes


def _apply_run_formats(root: Element) -> None:
    for run in root.iter("{*}r"):
        if (text := run.find("{*}t")) is None:
            continue
        for font in run.iterfind("{*}rPr/*[@typeface]"):
            applies = font.tag.endswith("latin") or PRIVATE_USE.search(text.text or "")
            if applies and is_symbol_font(font.get("typeface")):
                text.text = symbol_text(text.text or "", font.get("typeface"))
        baseline = attribute(run.find("{*}rPr"), "baseline")
        if baseline.strip("0%"):
            tag = "sub" if baseline.startswith("-") else "sup"
            text.text = enclosed(text.text or "", f"<{tag}>", f"</{tag}>")
    for bullet in root.iterfind(".//{*}p/{*}pPr/{*}buChar"):
        style = bullet.getparent()
        tick = tick_of_bullet(bullet.get("char", ""), attribute(style.find("{*}buFont"), "typeface"))
        if tick and plain_words(style.getparent()):
            style.addnext(new_element(style, "r", new_element(style, "t", text=f"{tick} ")))


def _background_texts(package: Package, layouts: Iterable[str]) -> Iterator[str]:
    """What the slides show of their layouts and masters. Their placeholders only hold prompts."""
    for layout in layouts:
        for each in (layout, *package.related(layout, "slideMaster").values()):
            for shape in package.xml(each).iter("{*}sp"):
                text = plain_words(shape).replace("‹#›", "")  # which stands for the slide's number
                if shape.find(".//{*}ph") is None and not is_page_number(text):
                    yield labelled("on the slides' background", text)


def _text_box(shapes: Element, text: str) -> Element:
    paragraph = etree.Element(f"{{{_DRAWING}}}p")
    paragraph.append(new_element(paragraph, "pPr", new_element(paragraph, "buNone")))
    paragraph.append(new_element(paragraph, "r", new_element(paragraph, "t", text=text)))
    return new_element(shapes, "sp", new_element(shapes, "txBody", paragraph))
