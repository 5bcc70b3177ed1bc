"""Adds text for what a .docx displays but does not store as text: form values, symbols, comments, fields."""

from lxml import etree

from reactcli.media.documents.package import (
    Element,
    build_element,
    extract_plain_text,
    get_attribute,
    is_toggle_on,
)
from reactcli.media.documents.result import format_annotation, format_checkbox
from reactcli.media.documents.symbols import evaluate_field_code, translate_symbols, translate_tick_bullet


def make_text_explicit(root: Element, comments: dict[str, str]) -> None:
    """Replace the elements that anydoc would drop with plain text. `comments` maps ids to comment texts."""
    # anydoc skips table rows that are inside a content control.
    etree.strip_elements(root, "{*}sdtPr", "{*}sdtEndPr")
    etree.strip_tags(root, "{*}sdt", "{*}sdtContent", "{*}customXml")
    for symbol in list(root.iter("{*}sym")):
        character = chr(int(get_attribute(symbol, "char") or "FFFD", 16))
        _replace_with_text_element(symbol, translate_symbols(character, get_attribute(symbol, "font")))
    for hyphen in list(root.iter("{*}noBreakHyphen")):
        _replace_with_text_element(hyphen, "-")
    for ruby in list(root.iter("{*}ruby")):
        base = extract_plain_text(ruby.find("{*}rubyBase"))
        reading = extract_plain_text(ruby.find("{*}rt"))
        _replace_with_text_element(ruby, f"{base}({reading})")
    for reference in list(root.iter("{*}commentReference")):
        if comment := comments.get(get_attribute(reference, "id")):
            _replace_with_text_element(reference, f" {format_annotation('comment', comment)}")
    for field in list(root.iter("{*}ffData")):
        start = field.getparent()
        start.addprevious(build_element(start, "t", text=_read_form_value(field)))
    for field in root.iter("{*}fldSimple"):
        if extract_plain_text(field):
            continue
        if value := evaluate_field_code(get_attribute(field, "instr")):
            field.append(build_element(field, "r", build_element(field, "t", text=value)))
    _fill_fields_without_result(root)


def _fill_fields_without_result(root: Element) -> None:
    """Insert a value for the fields that Word computes on display, and for which it saves only the code."""
    codes: list[str | None] = []  # a stack with the code of each open field, or None if it has a result
    for element in list(root.iter("{*}fldChar", "{*}instrText")):
        char_type = get_attribute(element, "fldCharType")
        if char_type == "begin":
            codes.append("")
        elif codes and char_type == "separate":
            codes[-1] = None
        elif codes and char_type == "end":
            element.addnext(build_element(element, "t", text=evaluate_field_code(codes.pop() or "")))
        elif codes and codes[-1] is not None:
            codes[-1] += element.text or ""


def preserve_tick_bullets(numbering: Element) -> None:
    """Turn lists with checkbox or tick bullets into numbered lists that have the symbol as their label.

    anydoc renders all bullets the same way, but it keeps the label of a numbered item.
    """
    for level in numbering.iter("{*}lvl"):
        label = level.find("{*}lvlText")
        number_format = level.find("{*}numFmt")
        font = get_attribute(level.find("{*}rPr/{*}rFonts"), "ascii")
        if get_attribute(number_format, "val") != "bullet":
            continue
        if tick := translate_tick_bullet(get_attribute(label, "val"), font):
            val_attribute = f"{{{etree.QName(level).namespace}}}val"
            label.set(val_attribute, tick)
            number_format.set(val_attribute, "decimal")


def _replace_with_text_element(element: Element, text: str) -> None:
    element.getparent().replace(element, build_element(element, "t", text=text))


def _read_form_value(field: Element) -> str:
    """Return the value of a legacy checkbox or dropdown, which is stored in its properties, not as text."""
    box = field.find("{*}checkBox")
    if box is not None:
        state = next(iter(box.findall("{*}checked") + box.findall("{*}default")), None)
        return format_checkbox(is_toggle_on(state))
    dropdown = field.find("{*}ddList")
    if dropdown is not None:
        entries = [get_attribute(entry, "val") for entry in dropdown.iterfind("{*}listEntry")]
        selected = next(iter(dropdown.findall("{*}result") + dropdown.findall("{*}default")), None)
        index = int(get_attribute(selected, "val", "0"))
        return "".join(entries[index : index + 1])
    return ""
