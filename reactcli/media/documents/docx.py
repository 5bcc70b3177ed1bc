"""Word's .docx. What anydoc would drop or run together is first spelled out as plain text."""

from collections.abc import Iterator

from lxml import etree

from reactcli.media.documents.docx_fields import keep_ticks_as_bullets, make_text_explicit
from reactcli.media.documents.markdown import MarkdownWriter, note_missing_words, parse
from reactcli.media.documents.package import (
    Element,
    Package,
    attribute,
    is_on,
    is_set,
    paragraph_pieces,
    plain_words,
)
from reactcli.media.documents.result import (
    HIDDEN_TEXT,
    RAISED_FROM,
    SCRIPT_TAGS,
    TRACKED_CHANGES,
    Converted,
    enclosed,
    is_page_number,
    labelled,
)
from reactcli.media.documents.symbols import is_symbol_font, symbol_text


def convert(data: bytes, name: str) -> Converted:
    package = Package(data, name)
    main = package.main_part("word/document.xml")

    def parts(*kinds: str) -> list[Element]:
        names = (part for kind in kinds for part in package.related(main, kind).values())
        return [package.xml(part) for part in names if package.has(part)]

    body, footnotes = package.xml(main), parts("footnotes", "endnotes")
    headers_and_footers, styles = (
        _headers_and_footers_in_use(package, main, parts("settings")),
        _Styles(parts("styles")),
    )
    notes = []
    for root in (body, *footnotes, *headers_and_footers, *parts("comments")):
        notes += _accept_changes(root)
        notes += _apply_run_formats(root, styles)
    for root in (*headers_and_footers, *parts("comments")):
        _mark_struck_runs(root, styles)
    comments = {attribute(each, "id"): plain_words(each) for part in parts("comments") for each in part}
    for root in (body, *footnotes, *headers_and_footers):
        make_text_explicit(root, comments)
    for numbering in parts("numbering"):
        keep_ticks_as_bullets(numbering)
    if body.find(".//{*}altChunk") is not None:
        notes.append("A file that was inserted into the document is left out.")
    converted = MarkdownWriter().write(parse(package.to_bytes(), name, "docx"))
    converted.append(_header_and_footer_texts(headers_and_footers))
    converted.notes += notes
    etree.strip_elements(body, "{*}Fallback", "{*}oMath")
    note_missing_words(converted, paragraph_pieces(body))
    return converted


def _headers_and_footers_in_use(package: Package, main: str, settings: list[Element]) -> list[Element]:
    """A file keeps those of a first page and of even pages after they are switched off."""
    parts = package.related(main, "header") | package.related(main, "footer")
    used = []
    for section in package.xml(main).iter("{*}sectPr"):
        switches = {
            "first": [section.find("{*}titlePg")],
            "even": [each.find("{*}evenAndOddHeaders") for each in settings],
        }
        for reference in section.iterchildren("{*}headerReference", "{*}footerReference"):
            kind = attribute(reference, "type")
            if kind not in switches or any(map(is_set, switches[kind])):
                used.append(parts.get(attribute(reference, "id"), ""))
    return [package.xml(part) for part in dict.fromkeys(used) if package.has(part)]


class _Styles:
    def __init__(self, parts: list[Element]) -> None:
        self._by_id = {
            attribute(style, "styleId"): style for part in parts for style in part.iter("{*}style")
        }

    def value(self, run: Element, name: str) -> str:
        """A property of a run: its own, or else that of its style or its paragraph's. Empty if none."""
        for owner in self._owners(run):
            if (found := owner.find(f"{{*}}rPr/{{*}}{name}")) is not None:
                return attribute(found, "val", "true")
        return ""

    def _owners(self, run: Element) -> Iterator[Element]:
        yield run
        yield from self._with_bases(run.find("{*}rPr/{*}rStyle"))
        if (paragraph := next(run.iterancestors("{*}p"), None)) is not None:
            yield from self._with_bases(paragraph.find("{*}pPr/{*}pStyle"))

    def _with_bases(self, reference: Element | None) -> Iterator[Element]:
        for _ in range(20):  # styles may be based on each other in a circle
            if reference is None or (style := self._by_id.get(attribute(reference, "val"))) is None:
                return
            yield style
            reference = style.find("{*}basedOn")

    def any_has(self, name: str) -> bool:
        return any(style.find(f"{{*}}rPr/{{*}}{name}") is not None for style in self._by_id.values())


def _accept_changes(root: Element) -> list[str]:
    """anydoc drops deleted words, but keeps a deleted row, and the deleted end of a paragraph."""
    has_changes = next(root.iter("{*}ins", "{*}del", "{*}moveFrom"), None) is not None
    deleted = [mark.getparent().getparent() for mark in root.iterfind(".//{*}trPr/{*}del")]
    for mark in [*root.iterfind(".//{*}pPr/{*}rPr/{*}del"), *root.iterfind(".//{*}pPr/{*}rPr/{*}moveFrom")]:
        if (paragraph := next(mark.iterancestors("{*}p"), None)) is not None:
            _join_with_next(paragraph)
    for element in deleted:
        if (parent := element.getparent()) is not None:
            parent.remove(element)
    etree.strip_elements(root, "{*}del", "{*}moveFrom")
    return [TRACKED_CHANGES] if has_changes else []


def _join_with_next(paragraph: Element) -> None:
    """The joined paragraph has the properties of the second, such as its place in a numbered list."""
    following = paragraph.getnext()
    if following is not None and following.tag == paragraph.tag:
        start = len(following.findall("{*}pPr"))
        following[start:start] = [child for child in paragraph if not child.tag.endswith("}pPr")]
        paragraph.getparent().remove(paragraph)
    elif not paragraph.xpath("*[local-name()='r' or local-name()='ins']"):
        etree.strip_elements(paragraph, "{*}pPr")


def _apply_run_formats(root: Element, styles: _Styles) -> list[str]:
    """Drop hidden text, and mark raised and lowered text, without which 10⁶ would read 106."""
    notes = []
    for run in _runs_that_may_have("vanish", root, styles):
        if is_on(styles.value(run, "vanish")):
            if any(text.text and text.text.strip() for text in run.iter("{*}t")):
                notes = [HIDDEN_TEXT]
            run[:] = run.findall("{*}fldChar") + run.findall("{*}instrText")
    for fonts in root.iterfind(".//{*}r/{*}rPr/{*}rFonts"):
        if is_symbol_font(font := attribute(fonts, "ascii")):
            for text in fonts.getparent().getparent().iterfind("{*}t"):
                text.text = symbol_text(text.text or "", font)
    for position in root.iterfind(".//{*}r/{*}rPr/{*}position"):
        run, height = position.getparent().getparent(), attribute(position, "val")
        is_raised = height.isdecimal() and int(height) >= RAISED_FROM
        if is_raised and not styles.value(run, "vertAlign") and len(plain_words(run)) < 6:
            _enclose(run, "<sup>", "</sup>")
    for run in _runs_that_may_have("vertAlign", root, styles):
        if tag := SCRIPT_TAGS.get(styles.value(run, "vertAlign")):
            _enclose(run, f"<{tag}>", f"</{tag}>")
    for equation in root.iter("{*}oMath"):
        _mark_struck_runs(equation, styles, "[struck:", "]")
    return notes


def _mark_struck_runs(root: Element, styles: _Styles, opening: str = "~~", closing: str = "~~") -> None:
    """For the places where anydoc does not."""
    for run in root.iter("{*}r"):
        if is_on(styles.value(run, "strike")) or is_on(styles.value(run, "dstrike")):
            _enclose(run, opening, closing)


def _enclose(run: Element, opening: str, closing: str) -> None:
    for text in run.iterfind("{*}t"):
        text.text = enclosed(text.text or "", opening, closing)


def _runs_that_may_have(name: str, root: Element, styles: _Styles) -> list[Element]:
    """Looking up the styles of every run is slow, and most documents do not need it."""
    if styles.any_has(name):
        return list(root.iter("{*}r"))
    return [found.getparent().getparent() for found in root.iterfind(f".//{{*}}r/{{*}}rPr/{{*}}{name}")]


def _header_and_footer_texts(headers_and_footers: list[Element]) -> Iterator[str]:
    for part in headers_and_footers:
        for watermark in part.iter("{*}textpath"):
            if watermark.get("string"):
                yield labelled("watermark", watermark.get("string"))
        etree.strip_elements(part, "{*}Fallback")
        text = plain_words(part)
        if not is_page_number(text):
            yield labelled("page header" if part.tag.endswith("hdr") else "page footer", text)
