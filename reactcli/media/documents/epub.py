"""Converts EPUB books, whose chapters are XHTML files."""

import re
from collections.abc import Iterator

from lxml import etree

from reactcli.core.errors import UsageError
from reactcli.media.documents.markdown import MarkdownWriter, parse_document
from reactcli.media.documents.package import Element, Package, get_local_name, replace_with_text
from reactcli.media.documents.result import HIDDEN_TEXT_NOTE, ConvertedDocument, format_checkbox

_CHAPTER_EXTENSIONS = (".xhtml", ".html", ".htm")
_INVISIBLE = re.compile(r"visibility:\s*hidden")
_SUPERSCRIPT = re.compile(r"vertical-align:\s*super|(?<![\w-])top:\s*-")


def convert(data: bytes, name: str) -> ConvertedDocument:
    package = Package(data, name)
    notes = []
    if package.has("META-INF/encryption.xml"):  # this file also lists obfuscated fonts, which do not matter
        references = package.read_xml("META-INF/encryption.xml").iter("{*}CipherReference")
        if any(item.get("URI", "").lower().endswith((*_CHAPTER_EXTENSIONS, ".xml")) for item in references):
            raise UsageError(f"{name} is encrypted: its text is under copy protection.")
    styles = _read_styles(package)
    for part in package.names:
        if part.lower().endswith(_CHAPTER_EXTENSIONS):
            if b"</html" not in package.read(part).replace(b"\0", b"").lower():
                raise UsageError(f"{name} is damaged or truncated: {part} has no end.")
            try:
                notes += _prepare_chapter(package.read_html(part), styles)
            except etree.XMLSyntaxError:  # anydoc can still read the chapter
                notes.append(
                    "Some chapters are not well-formed, and raised or hidden text is not marked there."
                )
    converted = MarkdownWriter().write(parse_document(package.to_bytes(), name, "epub"))
    converted.notes += notes
    return converted


def _read_styles(package: Package) -> dict[str, str]:
    """Return the CSS declarations for each class name, from all the style sheets in the book."""
    styles: dict[str, str] = {}
    for part in package.names:
        if part.lower().endswith(".css"):
            for class_name, declarations in _parse_style_sheet(package.read(part).decode("latin-1")):
                styles[class_name] = f"{styles.get(class_name, '')};{declarations}"
    return styles


def _parse_style_sheet(style_sheet: str) -> Iterator[tuple[str, str]]:
    """Yield class names with their declarations.

    As an approximation, a rule applies to the class at the end of its selector, whatever comes before it.
    """
    for rule in style_sheet.split("}"):
        selectors, _, declarations = rule.rpartition("{")
        for name in re.findall(r"\.([\w-]+)\s*(?:,|$)", selectors):
            yield name, declarations


def _prepare_chapter(chapter: Element, styles: dict[str, str]) -> list[str]:
    """Rewrite the markup that anydoc would drop or misread, and return notes about hidden text."""
    notes = []
    for element in list(chapter.iter("{*}*"))[1:]:
        tag = get_local_name(element)
        inline_style = element.get("style", "")
        class_styles = [styles.get(name, "") for name in element.get("class", "").split()]
        style = ";".join([*class_styles, inline_style])
        if element.get("hidden") is not None or _INVISIBLE.search(style):
            notes.append(HIDDEN_TEXT_NOTE)
            replace_with_text(element)
        elif tag in ("input", "select"):
            replace_with_text(element, _read_form_value(element))
        elif tag in ("sup", "sub"):
            _enclose_element(element, f"<{tag}>", f"</{tag}>")
        elif tag in ("span", "a") and _SUPERSCRIPT.search(style):
            _enclose_element(element, "<sup>", "</sup>")
        elif tag in ("dt", "dd") or (tag == "span" and re.search(r"display:\s*block", style)):
            _enclose_element(element, " ", " ")
        if "line-through" in style:  # anydoc supports only the simplest selectors
            element.set("style", f"text-decoration: line-through; {inline_style}")
        if re.search(r"display:\s*none", style) and "".join(element.itertext()).strip():
            notes.append(HIDDEN_TEXT_NOTE)
    return notes


def _enclose_element(element: Element, opening: str, closing: str) -> None:
    element.text = opening + (element.text or "")
    if len(element):
        element[-1].tail = (element[-1].tail or "") + closing
    else:
        element.text += closing


def _read_form_value(field: Element) -> str:
    if field.get("type") in ("checkbox", "radio"):
        return format_checkbox(field.get("checked") is not None)
    options = list(field.iter("{*}option"))
    selected = [option for option in options if option.get("selected") is not None] or options[:1]
    if field.get("type") in ("hidden", "password"):
        return ""
    return ", ".join(option.text or "" for option in selected) or str(field.get("value", ""))
