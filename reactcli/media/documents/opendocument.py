"""Converts OpenDocument text documents and presentations.

Content that anydoc would drop or merge is first rewritten as plain text.
"""

import re
from collections.abc import Iterator

from lxml import etree

from reactcli.media.documents.detection import build_encrypted_error
from reactcli.media.documents.markdown import MarkdownWriter, add_missing_words_note, parse_document
from reactcli.media.documents.opendocument_lists import prepare_lists
from reactcli.media.documents.package import Element, Package, build_element, get_attribute, replace_with_text
from reactcli.media.documents.pptx import write_slides
from reactcli.media.documents.result import (
    HIDDEN_TEXT_NOTE,
    PICTURES_NOTE,
    TRACKED_CHANGES_NOTE,
    ConvertedDocument,
    enclose,
    format_annotation,
    format_checkbox,
    is_page_number,
)
from reactcli.media.documents.symbols import is_symbol_font, translate_symbols

TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
DRAW = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_MANIFEST = "META-INF/manifest.xml"
# anydoc skips these containers, so they are turned into sections.
_SKIPPED_CONTAINERS = [
    TEXT + name for name in ("table-index", "user-index", "object-index", "numbered-paragraph")
]
_PARAGRAPHS = (f"{TEXT}p", f"{TEXT}h")


def convert(data: bytes, name: str) -> ConvertedDocument:
    document = OpenDocument(data, name)
    document.make_text_explicit()
    if slides := document.body.findall(f"{{*}}presentation/{DRAW}page"):
        hidden = _number_slides(slides, document)
        converted = write_slides(parse_document(document.package.to_bytes(), name, "odp"), hidden)
    else:
        _move_shapes_into_text(document.body)
        converted = MarkdownWriter().write(parse_document(document.package.to_bytes(), name, "odt"))
        converted.append(document.format_headers_and_footers())
    converted.notes += document.notes
    etree.strip_elements(
        document.body,
        "{*}note-citation",
        "{*}page-number",
        "{*}page-count",
        "{*}object",
        "{*}desc",
        "{*}title",
    )
    paragraphs = (list(paragraph.itertext()) for paragraph in document.body.iter(*_PARAGRAPHS))
    add_missing_words_note(converted, paragraphs)
    return converted


class OpenDocument:
    """The body and the styles of an OpenDocument text, presentation or spreadsheet."""

    def __init__(self, data: bytes, name: str) -> None:
        package = Package(data, name)
        self.package = package
        if package.has(_MANIFEST) and b"encryption-data" in package.read(_MANIFEST):
            raise build_encrypted_error(name)
        self._parts = [package.read_xml(part) for part in ("styles.xml", "content.xml") if package.has(part)]
        self.body = package.read_xml("content.xml").find("{*}body")
        self.notes: list[str] = []
        styles = (style for part in self._parts for style in part.iterfind("{*}*/{*}*"))
        self.styles = {
            get_attribute(style, "name"): style for style in styles if get_attribute(style, "name")
        }
        forms = self.body.iter("{*}forms")
        self._controls = {get_attribute(control, "id"): control for form in forms for control in form.iter()}
        self._property_cache: dict[tuple[str, str], str] = {}

    def find_style_property(self, element: Element, name: str) -> str:
        """Return a property from an element's style or its parent styles, or "" if none of them sets it."""
        style_name = get_attribute(element, "style-name")
        key = (style_name, name)
        if key not in self._property_cache:
            values = (
                get_attribute(part, name)
                for style in self.iter_style_chain(style_name)
                for part in style.iter()
            )
            self._property_cache[key] = next((value for value in values if value), "")
        return self._property_cache[key]

    def iter_style_chain(self, style_name: str) -> Iterator[Element]:
        """Yield the named style, and then the styles that it inherits from."""
        for _ in range(20):  # the chain may contain a cycle
            style = self.styles.get(style_name)
            if style is None:
                return
            yield style
            style_name = get_attribute(style, "parent-style-name")

    def make_text_explicit(self) -> None:
        """Replace the elements that anydoc would drop with plain text, and note what is left out."""
        body = self.body
        if body.find(f".//{TEXT}changed-region") is not None:
            self.notes.append(TRACKED_CHANGES_NOTE)
        if next(body.iter(f"{DRAW}object", f"{DRAW}object-ole", f"{DRAW}image"), None) is not None:
            self.notes.append(PICTURES_NOTE)
        etree.strip_elements(body, "{*}tracked-changes", "{*}index-title-template", with_tail=False)
        self._apply_text_styles()
        prepare_lists(body, self.styles)
        for comment in list(body.iter("{*}annotation")):
            annotation = format_annotation("comment", self.extract_marked_text(comment))
            _replace_with_readable_text(comment, f" {annotation}")
        for field in list(body.iter("{*}fieldmark", "{*}fieldmark-start")):
            replace_with_text(field, _read_form_value(field))
        for shape in list(body.iter(f"{DRAW}control")):
            _replace_with_readable_text(shape, self.read_control_value(shape))
        etree.strip_elements(body, "{*}forms", with_tail=False)
        for reading in body.iter(f"{TEXT}ruby-text"):
            reading.text = f"({reading.text or ''})"
        for container in body.iter(*_SKIPPED_CONTAINERS):
            container.tag = f"{TEXT}section"

    def read_control_value(self, shape: Element) -> str:
        """Return the value of the form control that a shape displays, as text."""
        control = self._controls.get(get_attribute(shape, "control"))
        if control is None:
            return ""
        label = get_attribute(control, "label")
        if control.tag.endswith("}checkbox"):
            state = get_attribute(control, "current-state") or get_attribute(control, "state")
            return f"{format_checkbox(state == 'checked')} {label}"
        if control.tag.endswith("}radio"):
            return f"{format_checkbox(get_attribute(control, 'current-selected') == 'true')} {label}"
        selected = [
            get_attribute(option, "label")
            for option in control
            if get_attribute(option, "current-selected") == "true"
        ]
        return get_attribute(control, "current-value") or ", ".join(selected) or label

    def _apply_text_styles(self) -> None:
        """Remove hidden text, translate symbol fonts, and mark superscripts and subscripts.

        Without the marks, 10⁶ would be read as 106.
        """
        for style in self.styles.values():
            for properties in style:
                # anydoc detects strikethrough only by the line's style, not by its type.
                if properties.get(f"{_STYLE}text-line-through-type", "none") != "none":
                    properties.set(f"{_STYLE}text-line-through-style", "solid")
        for element in list(self.body.iter(f"{TEXT}*")):
            if self._is_hidden(element):
                if "".join(element.itertext()).strip():
                    self.notes.append(HIDDEN_TEXT_NOTE)
                replace_with_text(element)
            elif element.tag == f"{TEXT}span" and element.text and element.text.strip():
                self.translate_symbol_font(element, element)
                height = self.find_style_property(element, "text-position").partition(" ")[0]
                if height.strip("0%"):
                    tag = "sub" if height.startswith(("sub", "-")) else "sup"
                    element.text = f"<{tag}>{element.text}</{tag}>"

    def _find_font(self, element: Element) -> str:
        name = self.find_style_property(element, "font-name")
        return get_attribute(self.styles.get(name), "font-family") or name

    def translate_symbol_font(self, element: Element, font_source: Element) -> None:
        """Translate an element's text if `font_source`, the element or its cell, has a symbol font."""
        if not element.text:
            return
        font = self._find_font(font_source)
        if is_symbol_font(font):
            element.text = translate_symbols(element.text, font)

    def is_struck(self, element: Element) -> bool:
        return self.find_style_property(element, "text-line-through-style") not in ("", "none")

    def extract_marked_text(self, element: Element) -> str:
        """Return the text, with strikethrough marked, of an element that anydoc skips, such as a comment."""
        for span in element.iter(f"{TEXT}span"):
            if self.is_struck(span):
                span.text = enclose(span.text or "", "~~")
        return extract_paragraph_text(element)

    def _is_hidden(self, element: Element) -> bool:
        has_text_style = element.tag in (*_PARAGRAPHS, f"{TEXT}span")
        if has_text_style and self.find_style_property(element, "display") == "none":
            return True
        if element.tag in _PARAGRAPHS:
            return get_attribute(element.find(f"{TEXT}hidden-paragraph"), "is-hidden") == "true"
        return get_attribute(element, "display") == "none" or get_attribute(element, "is-hidden") == "true"

    def format_headers_and_footers(self) -> Iterator[str]:
        for page_style in self._find_active_page_styles():
            for element in page_style:
                match = re.search(r"\}(header|footer)", element.tag)
                if not match or get_attribute(element, "display") == "false":
                    continue
                text = self.extract_marked_text(element)
                if not is_page_number(text):
                    yield format_annotation(f"page {match[1]}", text)

    def _find_active_page_styles(self) -> list[Element]:
        """Return the page styles in use. A file also keeps unused ones, such as a disabled first page."""
        pages = self._parts[0].findall("{*}master-styles/{*}master-page")
        names = {
            self.find_style_property(element, "master-page-name")
            for element in self.body.iter(*_PARAGRAPHS, "{*}table")
        }
        names.update(get_attribute(page, "name") for page in pages[:1])
        for _ in pages:  # each pass follows the "next style" references one step further
            active = [page for page in pages if get_attribute(page, "name") in names]
            names.update(get_attribute(page, "next-style-name") for page in active)
        return [page for page in pages if get_attribute(page, "name") in {*names, "Standard"}]


def extract_paragraph_text(element: Element) -> str:
    for space in element.iter(f"{TEXT}s", f"{TEXT}tab", f"{TEXT}line-break"):
        space.text = " "
    paragraphs = (
        paragraph
        for paragraph in element.iter(*_PARAGRAPHS)
        if paragraph.find(f".//{TEXT}p") is None or paragraph.text
    )
    return " ".join("".join(paragraph.itertext()) for paragraph in paragraphs).strip()


def _build_paragraph(text: str = "") -> Element:
    paragraph = etree.Element(f"{TEXT}p")
    paragraph.text = text
    return paragraph


def _build_text_box(*paragraphs: Element) -> Element:
    frame = etree.Element(f"{DRAW}frame")
    frame.append(build_element(frame, "text-box", *paragraphs))
    return frame


def _replace_with_readable_text(element: Element, text: str) -> None:
    """Replace an element with text, wrapped in whatever anydoc needs to read text at that position."""
    parent = element.getparent()
    if parent.tag in (f"{DRAW}page", f"{DRAW}g"):
        parent.replace(element, _build_text_box(_build_paragraph(text)))
    elif parent.tag.endswith(("}text", "}section", "}table-cell")):
        parent.remove(element)
        parent.append(_build_paragraph(text))
    else:
        replace_with_text(element, text)


def _read_form_value(field: Element) -> str:
    """Return the value of a Word-style checkbox or dropdown, which is stored in parameters, not as text."""
    parameters = [(get_attribute(child, "name"), get_attribute(child, "value")) for child in field]
    if get_attribute(field, "type").endswith("FORMCHECKBOX"):
        return format_checkbox(("Checkbox_Checked", "true") in parameters)
    entries = [value for key, value in parameters if key == "Dropdown_ListEntry"]
    selected = int(dict(parameters).get("Dropdown_Selected", 0))
    return "".join(entries[selected : selected + 1])


def _move_shapes_into_text(body: Element) -> None:
    """Turn each shape that has text into a frame inside a paragraph.

    anydoc reads such frames, but it skips other shapes and any shape that is anchored to the page.
    """
    for shape in list(body.iter(f"{DRAW}*")):
        parent = shape.getparent()
        paragraphs = [child for child in shape if child.tag.startswith(TEXT)]
        if paragraphs and parent.tag != f"{DRAW}frame":
            frame = _build_text_box(*paragraphs)
            frame.tail = shape.tail
            parent.replace(shape, frame)
            shape = frame
        if parent.tag.endswith(("}text", "}section", "}table-cell", "}text-box")):
            paragraph = _build_paragraph()
            shape.addprevious(paragraph)
            paragraph.append(shape)


def _number_slides(slides: list[Element], document: OpenDocument) -> list[int]:
    """Label each visible slide with its number. Remove the hidden slides, and return their numbers."""
    hidden = []
    for number, slide in enumerate(slides, 1):
        if document.find_style_property(slide, "visibility") == "hidden":
            hidden.append(number)
            slide.getparent().remove(slide)
            continue
        etree.strip_tags(slide, f"{DRAW}a")
        etree.strip_elements(slide, f"{TEXT}page-number", with_tail=False)
        for frame in slide.iter(f"{DRAW}frame"):  # anydoc would put a title before the slide's number
            if get_attribute(frame, "class") == "title":
                etree.strip_attributes(frame, "{*}class")
        slide.insert(0, _build_text_box(_build_paragraph(f"[slide {number}]")))
    return hidden
