"""EPUB books, whose chapters are XHTML."""

import re
from collections.abc import Iterator

from lxml import etree

from reactcli.core.errors import UsageError
from reactcli.media.documents.markdown import MarkdownWriter, parse
from reactcli.media.documents.package import Element, Package, local_name, replace_with_text
from reactcli.media.documents.result import HIDDEN_TEXT, Converted, checkbox

_CHAPTERS = (".xhtml", ".html", ".htm")
_INVISIBLE = re.compile(r"visibility:\s*hidden")
_RAISED = re.compile(r"vertical-align:\s*super|(?<![\w-])top:\s*-")


def convert(data: bytes, name: str) -> Converted:
    package, notes = Package(data, name), []
    if package.has("META-INF/encryption.xml"):  # which also lists fonts that are only scrambled
        locked = package.xml("META-INF/encryption.xml").iter("{*}CipherReference")
        if any(each.get("URI", "").lower().endswith((*_CHAPTERS, ".xml")) for each in locked):
            raise UsageError(f"{name} is encrypted: its text is under copy protection.")
    sheets = (package.read(part).decode("latin-1") for part in package.names if part.lower().endswith(".css"))
    styles: dict[str, str] = {}
    for class_name, declarations in (pair for sheet in sheets for pair in _styles_by_class(sheet)):
        styles[class_name] = f"{styles.get(class_name, '')};{declarations}"
    for part in package.names:
        if part.lower().endswith(_CHAPTERS):
            if b"</html" not in package.read(part).replace(b"\0", b"").lower():
                raise UsageError(f"{name} is damaged or truncated: {part} has no end.")
            try:
                notes += _prepare(package.html(part), styles)
            except etree.XMLSyntaxError:  # anydoc still reads it
                notes.append(
                    "Some chapters are not well-formed, and raised or hidden text is not marked there."
                )
    converted = MarkdownWriter().write(parse(package.to_bytes(), name, "epub"))
    converted.notes += notes
    return converted


def _styles_by_class(style_sheet: str) -> Iterator[tuple[str, str]]:
    """Roughly: a rule counts for the class with which its selector ends, wherever that stands."""
    for rule in style_sheet.split("}"):
        selectors, _, declarations = rule.rpartition("{")
        for name in re.findall(r"\.([\w-]+)\s*(?:,|$)", selectors):
            yield name, declarations


def _prepare(chapter: Element, styles: dict[str, str]) -> list[str]:
    notes = []
    for element in list(chapter.iter("{*}*"))[1:]:
        tag, own_style = local_name(element), element.get("style", "")
        style = ";".join([*(styles.get(name, "") for name in element.get("class", "").split()), own_style])
        if element.get("hidden") is not None or _INVISIBLE.search(style):
            notes.append(HIDDEN_TEXT)
            replace_with_text(element)
        elif tag in ("input", "select"):
            replace_with_text(element, _form_value(element))
        elif tag in ("sup", "sub"):
            _enclose(element, f"<{tag}>", f"</{tag}>")
        elif tag in ("span", "a") and _RAISED.search(style):
            _enclose(element, "<sup>", "</sup>")
        elif tag in ("dt", "dd") or (tag == "span" and re.search(r"display:\s*block", style)):
            _enclose(element, " ", " ")
        if "line-through" in style:  # anydoc knows only the simplest selectors
            element.set("style", f"text-decoration: line-through; {own_style}")
        if re.search(r"display:\s*none", style) and "".join(element.itertext()).strip():
            notes.append(HIDDEN_TEXT)
    return notes


def _enclose(element: Element, opening: str, closing: str) -> None:
    element.text = opening + (element.text or "")
    if len(element):
        element[-1].tail = (element[-1].tail or "") + closing
    else:
        element.text += closing


def _form_value(field: Element) -> str:
    if field.get("type") in ("checkbox", "radio"):
        return checkbox(field.get("checked") is not None)
    options = list(field.iter("{*}option"))
    chosen = [option for option in options if option.get("selected") is not None] or options[:1]
    if field.get("type") in ("hidden", "password"):
        return ""
    return ", ".join(option.text or "" for option in chosen) or str(field.get("value", ""))
