"""What a .docx shows but does not hold as text: form values, symbols, comments and some fields."""

from lxml import etree

from reactcli.media.documents.package import Element, attribute, is_set, new_element, plain_words
from reactcli.media.documents.result import checkbox, labelled
from reactcli.media.documents.symbols import symbol_text, tick_of_bullet, value_of_field_code


def make_text_explicit(root: Element, comments: dict[str, str]) -> None:
    # anydoc skips a table's rows when a content control holds them.
    etree.strip_elements(root, "{*}sdtPr", "{*}sdtEndPr")
    etree.strip_tags(root, "{*}sdt", "{*}sdtContent", "{*}customXml")
    for symbol in list(root.iter("{*}sym")):
        character = chr(int(attribute(symbol, "char") or "FFFD", 16))
        _replace(symbol, symbol_text(character, attribute(symbol, "font")))
    for hyphen in list(root.iter("{*}noBreakHyphen")):
        _replace(hyphen, "-")
    for ruby in list(root.iter("{*}ruby")):
        base, reading = (plain_words(ruby.find(f"{{*}}{part}")) for part in ("rubyBase", "rt"))
        _replace(ruby, f"{base}({reading})")
    for reference in list(root.iter("{*}commentReference")):
        if comment := comments.get(attribute(reference, "id")):
            _replace(reference, f" {labelled('comment', comment)}")
    for field in list(root.iter("{*}ffData")):
        start = field.getparent()
        start.addprevious(new_element(start, "t", text=_form_value(field)))
    for simple in root.iter("{*}fldSimple"):
        if not plain_words(simple) and (value := value_of_field_code(attribute(simple, "instr"))):
            simple.append(new_element(simple, "r", new_element(simple, "t", text=value)))
    _fill_fields_without_result(root)


def _fill_fields_without_result(root: Element) -> None:
    """Word works some fields out as it shows them, and saves only their code."""
    codes: list[str | None] = []  # of the fields that are open. None once a field has a result
    for element in list(root.iter("{*}fldChar", "{*}instrText")):
        step = attribute(element, "fldCharType")
        if step == "begin":
            codes.append("")
        elif codes and step == "separate":
            codes[-1] = None
        elif codes and step == "end":
            element.addnext(new_element(element, "t", text=value_of_field_code(codes.pop() or "")))
        elif codes and codes[-1] is not None:
            codes[-1] += element.text or ""


def keep_ticks_as_bullets(numbering: Element) -> None:
    """anydoc gives every bullet alike, but keeps the label of a numbered item."""
    for level in numbering.iter("{*}lvl"):
        label, form = level.find("{*}lvlText"), level.find("{*}numFmt")
        font = attribute(level.find("{*}rPr/{*}rFonts"), "ascii")
        if attribute(form, "val") == "bullet" and (tick := tick_of_bullet(attribute(label, "val"), font)):
            value = f"{{{etree.QName(level).namespace}}}val"
            label.set(value, tick)
            form.set(value, "decimal")


def _replace(element: Element, text: str) -> None:
    element.getparent().replace(element, new_element(element, "t", text=text))


def _form_value(field: Element) -> str:
    """A checkbox or a list of the older kind keeps its value among its settings, and not as text."""
    if (box := field.find("{*}checkBox")) is not None:
        state = next(iter(box.findall("{*}checked") + box.findall("{*}default")), None)
        return checkbox(is_set(state))
    if (choices := field.find("{*}ddList")) is not None:
        entries = [attribute(entry, "val") for entry in choices.iterfind("{*}listEntry")]
        chosen = next(iter(choices.findall("{*}result") + choices.findall("{*}default")), None)
        index = int(attribute(chosen, "val", "0"))
        return "".join(entries[index : index + 1])
    return ""
