"""OpenDocument texts and presentations. What anydoc would drop or run together is first spelled out."""

import re
from collections.abc import Iterator

from lxml import etree

from reactcli.media.documents.detection import encrypted
from reactcli.media.documents.markdown import MarkdownWriter, note_missing_words, parse
from reactcli.media.documents.opendocument_lists import prepare_lists
from reactcli.media.documents.package import Element, Package, attribute, new_element, replace_with_text
from reactcli.media.documents.pptx import write_slides
from reactcli.media.documents.result import (
    HIDDEN_TEXT,
    PICTURES,
    TRACKED_CHANGES,
    Converted,
    checkbox,
    enclosed,
    is_page_number,
    labelled,
)
from reactcli.media.documents.symbols import is_symbol_font, symbol_text

TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
DRAW = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_MANIFEST = "META-INF/manifest.xml"
_SKIPPED_CONTAINERS = [
    TEXT + name for name in ("table-index", "user-index", "object-index", "numbered-paragraph")
]
_PARAGRAPHS = (f"{TEXT}p", f"{TEXT}h")


def convert(data: bytes, name: str) -> Converted:
    content = Content(data, name)
    content.make_text_explicit()
    if slides := content.body.findall(f"{{*}}presentation/{DRAW}page"):
        hidden = _number_slides(slides, content)
        converted = write_slides(parse(content.package.to_bytes(), name, "odp"), hidden)
    else:
        _move_shapes_into_text(content.body)
        converted = MarkdownWriter().write(parse(content.package.to_bytes(), name, "odt"))
        converted.append(content.header_and_footer_texts())
    converted.notes += content.notes
    etree.strip_elements(
        content.body,
        "{*}note-citation",
        "{*}page-number",
        "{*}page-count",
        "{*}object",
        "{*}desc",
        "{*}title",
    )
    note_missing_words(converted, (list(each.itertext()) for each in content.body.iter(*_PARAGRAPHS)))
    return converted


class Content:
    """The body of an OpenDocument file of any kind, with its styles."""

    def __init__(self, data: bytes, name: str) -> None:
        self.package = package = Package(data, name)
        if package.has(_MANIFEST) and b"encryption-data" in package.read(_MANIFEST):
            raise encrypted(name)
        self._parts = [package.xml(part) for part in ("styles.xml", "content.xml") if package.has(part)]
        self.body = package.xml("content.xml").find("{*}body")
        self.notes: list[str] = []
        styles = (style for part in self._parts for style in part.iterfind("{*}*/{*}*"))
        self.styles = {attribute(style, "name"): style for style in styles if attribute(style, "name")}
        forms = self.body.iter("{*}forms")
        self._controls = {attribute(control, "id"): control for each in forms for control in each.iter()}
        self._values: dict[tuple[str, str], str] = {}

    def style_value(self, element: Element, name: str) -> str:
        """A property of an element's style, or of those that it inherits from. Empty if none has it."""
        key = (attribute(element, "style-name"), name)
        if key not in self._values:
            values = (attribute(part, name) for style in self.lineage(key[0]) for part in style.iter())
            self._values[key] = next(filter(None, values), "")
        return self._values[key]

    def lineage(self, style_name: str) -> Iterator[Element]:
        for _ in range(20):  # styles may inherit from each other in a circle
            if (style := self.styles.get(style_name)) is None:
                return
            yield style
            style_name = attribute(style, "parent-style-name")

    def make_text_explicit(self) -> None:
        body = self.body
        if body.find(f".//{TEXT}changed-region") is not None:
            self.notes.append(TRACKED_CHANGES)
        if next(body.iter(f"{DRAW}object", f"{DRAW}object-ole", f"{DRAW}image"), None) is not None:
            self.notes.append(PICTURES)
        etree.strip_elements(body, "{*}tracked-changes", "{*}index-title-template", with_tail=False)
        self._apply_text_styles()
        prepare_lists(body, self.styles)
        for comment in list(body.iter("{*}annotation")):
            _replace_with_words(comment, f" {labelled('comment', self.marked_text(comment))}")
        for field in list(body.iter("{*}fieldmark", "{*}fieldmark-start")):
            replace_with_text(field, _field_value(field))
        for shape in list(body.iter(f"{DRAW}control")):
            _replace_with_words(shape, self.control_value(shape))
        etree.strip_elements(body, "{*}forms", with_tail=False)
        for reading in body.iter(f"{TEXT}ruby-text"):
            reading.text = f"({reading.text or ''})"
        for container in body.iter(*_SKIPPED_CONTAINERS):
            container.tag = f"{TEXT}section"

    def control_value(self, shape: Element) -> str:
        if (control := self._controls.get(attribute(shape, "control"))) is None:
            return ""
        label = attribute(control, "label")
        if control.tag.endswith("}checkbox"):
            state = attribute(control, "current-state") or attribute(control, "state")
            return f"{checkbox(state == 'checked')} {label}"
        if control.tag.endswith("}radio"):
            return f"{checkbox(attribute(control, 'current-selected') == 'true')} {label}"
        chosen = [
            attribute(each, "label") for each in control if attribute(each, "current-selected") == "true"
        ]
        return attribute(control, "current-value") or ", ".join(chosen) or label

    def _apply_text_styles(self) -> None:
        """Drop hidden text, and mark raised and lowered text, without which 10⁶ would read 106."""
        for properties in (each for style in self.styles.values() for each in style):
            if properties.get(f"{_STYLE}text-line-through-type", "none") != "none":
                properties.set(f"{_STYLE}text-line-through-style", "solid")  # which is all that anydoc heeds
        for element in list(self.body.iter(f"{TEXT}*")):
            if self._is_hidden(element):
                if "".join(element.itertext()).strip():
                    self.notes.append(HIDDEN_TEXT)
                replace_with_text(element)
            elif element.tag == f"{TEXT}span" and element.text and element.text.strip():
                self.read_symbols(element, element)
                height = self.style_value(element, "text-position").partition(" ")[0]
                if height.strip("0%"):
                    tag = "sub" if height.startswith(("sub", "-")) else "sup"
                    element.text = f"<{tag}>{element.text}</{tag}>"

    def _font_of(self, element: Element) -> str:
        name = self.style_value(element, "font-name")
        return attribute(self.styles.get(name), "font-family") or name

    def read_symbols(self, element: Element, styled: Element) -> None:
        """`styled` is the element whose style names the font: this one, or its cell."""
        if element.text and is_symbol_font(font := self._font_of(styled)):
            element.text = symbol_text(element.text, font)

    def is_struck(self, element: Element) -> bool:
        return self.style_value(element, "text-line-through-style") not in ("", "none")

    def marked_text(self, element: Element) -> str:
        """The text of something that anydoc does not read, such as a comment."""
        for span in element.iter(f"{TEXT}span"):
            if self.is_struck(span):
                span.text = enclosed(span.text or "", "~~")
        return plain_text(element)

    def _is_hidden(self, element: Element) -> bool:
        if element.tag in (*_PARAGRAPHS, f"{TEXT}span") and self.style_value(element, "display") == "none":
            return True
        if element.tag in _PARAGRAPHS:
            return attribute(element.find(f"{TEXT}hidden-paragraph"), "is-hidden") == "true"
        return attribute(element, "display") == "none" or attribute(element, "is-hidden") == "true"

    def header_and_footer_texts(self) -> Iterator[str]:
        for header in (each for page in self._page_styles_in_use() for each in page):
            kind = re.search(r"\}(header|footer)", header.tag)
            is_shown = attribute(header, "display") != "false"
            if kind and is_shown and not is_page_number(text := self.marked_text(header)):
                yield labelled(f"page {kind[1]}", text)

    def _page_styles_in_use(self) -> list[Element]:
        """A file keeps a page style, such as that of a first page, after it is switched off."""
        pages = self._parts[0].findall("{*}master-styles/{*}master-page")
        names = {
            self.style_value(element, "master-page-name")
            for element in self.body.iter(*_PARAGRAPHS, "{*}table")
        }
        names.update(attribute(page, "name") for page in pages[:1])
        for _ in pages:
            names.update(
                [attribute(page, "next-style-name") for page in pages if attribute(page, "name") in names]
            )
        return [page for page in pages if attribute(page, "name") in {*names, "Standard"}]


def plain_text(element: Element) -> str:
    for space in element.iter(f"{TEXT}s", f"{TEXT}tab", f"{TEXT}line-break"):
        space.text = " "
    paragraphs = (
        each for each in element.iter(*_PARAGRAPHS) if each.find(f".//{TEXT}p") is None or each.text
    )
    return " ".join("".join(paragraph.itertext()) for paragraph in paragraphs).strip()


def _paragraph(text: str = "") -> Element:
    paragraph = etree.Element(f"{TEXT}p")
    paragraph.text = text
    return paragraph


def _text_box(*paragraphs: Element) -> Element:
    frame = etree.Element(f"{DRAW}frame")
    frame.append(new_element(frame, "text-box", *paragraphs))
    return frame


def _replace_with_words(element: Element, text: str) -> None:
    """In a form that anydoc reads in that place."""
    parent = element.getparent()
    if parent.tag in (f"{DRAW}page", f"{DRAW}g"):
        parent.replace(element, _text_box(_paragraph(text)))
    elif parent.tag.endswith(("}text", "}section", "}table-cell")):
        parent.remove(element)
        parent.append(_paragraph(text))
    else:
        replace_with_text(element, text)


def _field_value(field: Element) -> str:
    """A checkbox or a list of Word's kind keeps its value among its settings, and not as text."""
    settings = [(attribute(each, "name"), attribute(each, "value")) for each in field]
    if attribute(field, "type").endswith("FORMCHECKBOX"):
        return checkbox(("Checkbox_Checked", "true") in settings)
    entries = [value for key, value in settings if key == "Dropdown_ListEntry"]
    chosen = int(dict(settings).get("Dropdown_Selected", 0))
    return "".join(entries[chosen : chosen + 1])


def _move_shapes_into_text(body: Element) -> None:
    """anydoc reads a frame in a paragraph, but no other shape, and none that is fixed to a page."""
    for shape in list(body.iter(f"{DRAW}*")):
        parent = shape.getparent()
        paragraphs = [each for each in shape if each.tag.startswith(TEXT)]
        if paragraphs and parent.tag != f"{DRAW}frame":
            frame = _text_box(*paragraphs)
            frame.tail = shape.tail
            parent.replace(shape, frame)
            shape = frame
        if parent.tag.endswith(("}text", "}section", "}table-cell", "}text-box")):
            shape.addprevious(paragraph := _paragraph())
            paragraph.append(shape)


def _number_slides(slides: list[Element], content: Content) -> list[int]:
    """Gives the numbers of the hidden ones, which are taken out."""
    hidden = []
    for number, slide in enumerate(slides, 1):
        if content.style_value(slide, "visibility") == "hidden":
            hidden.append(number)
            slide.getparent().remove(slide)
            continue
        etree.strip_tags(slide, f"{DRAW}a")
        etree.strip_elements(slide, f"{TEXT}page-number", with_tail=False)
        for frame in slide.iter(f"{DRAW}frame"):  # anydoc would put a title before the slide's number
            if attribute(frame, "class") == "title":
                etree.strip_attributes(frame, "{*}class")
        slide.insert(0, _text_box(_paragraph(f"[slide {number}]")))
    return hidden
