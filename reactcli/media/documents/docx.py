"""Converts Word's .docx format. Content that anydoc would drop or merge is first rewritten as plain text."""

from collections.abc import Iterator

from lxml import etree

from reactcli.media.documents.docx_fields import make_text_explicit, preserve_tick_bullets
from reactcli.media.documents.markdown import MarkdownWriter, add_missing_words_note, parse_document
from reactcli.media.documents.package import (
    Element,
    Package,
    extract_paragraph_runs,
    extract_plain_text,
    get_attribute,
    is_toggle_on,
    is_true,
)
from reactcli.media.documents.result import (
    HIDDEN_TEXT_NOTE,
    MIN_SUPERSCRIPT_OFFSET,
    SCRIPT_TAGS,
    TRACKED_CHANGES_NOTE,
    ConvertedDocument,
    enclose,
    format_annotation,
    is_page_number,
)
from reactcli.media.documents.symbols import is_symbol_font, translate_symbols


def convert(data: bytes, name: str) -> ConvertedDocument:
    package = Package(data, name)
    main_part = package.find_main_part("word/document.xml")

    def load_parts(*kinds: str) -> list[Element]:
        names = (part for kind in kinds for part in package.find_related(main_part, kind).values())
        return [package.read_xml(part) for part in names if package.has(part)]

    body = package.read_xml(main_part)
    footnotes = load_parts("footnotes", "endnotes")
    headers_and_footers = _find_active_headers_and_footers(package, main_part, load_parts("settings"))
    styles = _Styles(load_parts("styles"))
    comment_parts = load_parts("comments")
    notes = []
    for root in (body, *footnotes, *headers_and_footers, *comment_parts):
        notes += _accept_tracked_changes(root)
        notes += _apply_run_formats(root, styles)
    for root in (*headers_and_footers, *comment_parts):
        _mark_strikethrough(root, styles)
    comments = {
        get_attribute(comment, "id"): extract_plain_text(comment)
        for part in comment_parts
        for comment in part
    }
    for root in (body, *footnotes, *headers_and_footers):
        make_text_explicit(root, comments)
    for numbering in load_parts("numbering"):
        preserve_tick_bullets(numbering)
    if body.find(".//{*}altChunk") is not None:
        notes.append("A file that was inserted into the document is left out.")
    converted = MarkdownWriter().write(parse_document(package.to_bytes(), name, "docx"))
    converted.append(_format_headers_and_footers(headers_and_footers))
    converted.notes += notes
    etree.strip_elements(body, "{*}Fallback", "{*}oMath")
    add_missing_words_note(converted, extract_paragraph_runs(body))
    return converted


def _find_active_headers_and_footers(
    package: Package, main_part: str, settings: list[Element]
) -> list[Element]:
    """Return the headers and footers that are displayed.

    A file keeps its first-page and even-page headers and footers even after they are switched off.
    """
    parts = package.find_related(main_part, "header") | package.find_related(main_part, "footer")
    used = []
    for section in package.read_xml(main_part).iter("{*}sectPr"):
        switches = {
            "first": [section.find("{*}titlePg")],
            "even": [part.find("{*}evenAndOddHeaders") for part in settings],
        }
        for reference in section.iterchildren("{*}headerReference", "{*}footerReference"):
            kind = get_attribute(reference, "type")
            if kind not in switches or any(map(is_toggle_on, switches[kind])):
                used.append(parts.get(get_attribute(reference, "id"), ""))
    return [package.read_xml(part) for part in dict.fromkeys(used) if package.has(part)]


class _Styles:
    def __init__(self, parts: list[Element]) -> None:
        self._by_id = {
            get_attribute(style, "styleId"): style for part in parts for style in part.iter("{*}style")
        }

    def find_property(self, run: Element, name: str) -> str:
        """Return a run's property from the run, its style or its paragraph's style, or "" if it is unset."""
        for source in self._iter_property_sources(run):
            element = source.find(f"{{*}}rPr/{{*}}{name}")
            if element is not None:
                return get_attribute(element, "val", "true")
        return ""

    def _iter_property_sources(self, run: Element) -> Iterator[Element]:
        """Yield the elements that can set a run's properties, in order of precedence."""
        yield run
        yield from self._iter_style_chain(run.find("{*}rPr/{*}rStyle"))
        paragraph = next(run.iterancestors("{*}p"), None)
        if paragraph is not None:
            yield from self._iter_style_chain(paragraph.find("{*}pPr/{*}pStyle"))

    def _iter_style_chain(self, reference: Element | None) -> Iterator[Element]:
        """Yield the referenced style, and then the styles that it is based on."""
        for _ in range(20):  # the chain may contain a cycle
            if reference is None:
                return
            style = self._by_id.get(get_attribute(reference, "val"))
            if style is None:
                return
            yield style
            reference = style.find("{*}basedOn")

    def has_property(self, name: str) -> bool:
        return any(style.find(f"{{*}}rPr/{{*}}{name}") is not None for style in self._by_id.values())


def _accept_tracked_changes(root: Element) -> list[str]:
    """Accept all tracked changes, and return a note about them if there were any.

    anydoc drops deleted words by itself, but it keeps deleted table rows and deleted paragraph breaks.
    """
    has_changes = next(root.iter("{*}ins", "{*}del", "{*}moveFrom"), None) is not None
    deleted_rows = [mark.getparent().getparent() for mark in root.iterfind(".//{*}trPr/{*}del")]
    for mark in [*root.iterfind(".//{*}pPr/{*}rPr/{*}del"), *root.iterfind(".//{*}pPr/{*}rPr/{*}moveFrom")]:
        paragraph = next(mark.iterancestors("{*}p"), None)
        if paragraph is not None:
            _join_with_next(paragraph)
    for row in deleted_rows:
        parent = row.getparent()
        if parent is not None:
            parent.remove(row)
    etree.strip_elements(root, "{*}del", "{*}moveFrom")
    return [TRACKED_CHANGES_NOTE] if has_changes else []


def _join_with_next(paragraph: Element) -> None:
    """Merge a paragraph into the next one, which keeps its own properties, such as its list numbering."""
    following = paragraph.getnext()
    if following is not None and following.tag == paragraph.tag:
        start = len(following.findall("{*}pPr"))
        following[start:start] = [child for child in paragraph if not child.tag.endswith("}pPr")]
        paragraph.getparent().remove(paragraph)
    elif not paragraph.xpath("*[local-name()='r' or local-name()='ins']"):
        etree.strip_elements(paragraph, "{*}pPr")


def _apply_run_formats(root: Element, styles: _Styles) -> list[str]:
    """Remove hidden text, translate symbol fonts, and mark superscripts and subscripts. Return any notes.

    Without the marks, 10⁶ would be read as 106.
    """
    notes = []
    for run in _find_candidate_runs("vanish", root, styles):
        if is_true(styles.find_property(run, "vanish")):
            if any(text.text and text.text.strip() for text in run.iter("{*}t")):
                notes = [HIDDEN_TEXT_NOTE]
            run[:] = run.findall("{*}fldChar") + run.findall("{*}instrText")
    for fonts in root.iterfind(".//{*}r/{*}rPr/{*}rFonts"):
        font = get_attribute(fonts, "ascii")
        if is_symbol_font(font):
            for text in fonts.getparent().getparent().iterfind("{*}t"):
                text.text = translate_symbols(text.text or "", font)
    for position in root.iterfind(".//{*}r/{*}rPr/{*}position"):
        run = position.getparent().getparent()
        height = get_attribute(position, "val")
        is_raised = height.isdecimal() and int(height) >= MIN_SUPERSCRIPT_OFFSET
        if is_raised and not styles.find_property(run, "vertAlign") and len(extract_plain_text(run)) < 6:
            _enclose_run(run, "<sup>", "</sup>")
    for run in _find_candidate_runs("vertAlign", root, styles):
        if tag := SCRIPT_TAGS.get(styles.find_property(run, "vertAlign")):
            _enclose_run(run, f"<{tag}>", f"</{tag}>")
    for equation in root.iter("{*}oMath"):
        _mark_strikethrough(equation, styles, "[struck:", "]")
    return notes


def _mark_strikethrough(root: Element, styles: _Styles, opening: str = "~~", closing: str = "~~") -> None:
    """Mark strikethrough text. This is needed in the places where anydoc does not mark it."""
    for run in root.iter("{*}r"):
        if is_true(styles.find_property(run, "strike")) or is_true(styles.find_property(run, "dstrike")):
            _enclose_run(run, opening, closing)


def _enclose_run(run: Element, opening: str, closing: str) -> None:
    for text in run.iterfind("{*}t"):
        text.text = enclose(text.text or "", opening, closing)


def _find_candidate_runs(name: str, root: Element, styles: _Styles) -> list[Element]:
    """Return the runs that may have a property: all runs if any style sets it, or else those that set it.

    Looking up the styles of every run is slow, and most documents do not need it.
    """
    if styles.has_property(name):
        return list(root.iter("{*}r"))
    return [element.getparent().getparent() for element in root.iterfind(f".//{{*}}r/{{*}}rPr/{{*}}{name}")]


def _format_headers_and_footers(headers_and_footers: list[Element]) -> Iterator[str]:
    for part in headers_and_footers:
        for watermark in part.iter("{*}textpath"):
            if watermark.get("string"):
                yield format_annotation("watermark", watermark.get("string"))
        etree.strip_elements(part, "{*}Fallback")
        text = extract_plain_text(part)
        if not is_page_number(text):
            yield format_annotation("page header" if part.tag.endswith("hdr") else "page footer", text)
