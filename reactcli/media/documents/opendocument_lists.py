"""Prepares OpenDocument lists for anydoc: fixes continued numbering, and keeps checkbox and tick bullets."""

from reactcli.media.documents.package import Element, get_attribute
from reactcli.media.documents.symbols import translate_tick_bullet

Counters = dict[int, int]  # the latest number at each level


def prepare_lists(body: Element, styles: dict[str, Element]) -> None:
    counters_by_id: dict[str, Counters] = {}
    counters_by_style: dict[str, Counters] = {}
    for top_list in body.iter("{*}list"):
        if top_list.getparent().tag.endswith(("}list-item", "}list-header")):
            continue
        style_name = get_attribute(top_list, "style-name")
        counters = counters_by_id.get(get_attribute(top_list, "continue-list"), {})
        if not counters and get_attribute(top_list, "continue-numbering") == "true":
            counters = counters_by_style.get(style_name, {})
        counters_by_id[get_attribute(top_list, "id") or "?"] = counters
        counters_by_style[style_name] = counters
        levels = {get_attribute(level, "level"): level for level in styles.get(style_name, [])}
        _prepare_list(top_list, 1, counters, levels)


def _prepare_list(list_element: Element, depth: int, counters: Counters, levels: dict[str, Element]) -> None:
    """Set explicit start numbers in a list and its sub-lists, and copy tick bullets into the text.

    A sub-list that continues after a paragraph is wrapped in an extra list item, which anydoc would count.
    """
    level = levels.get(str(depth))
    font = get_attribute(level.find("{*}text-properties"), "font-name") if level is not None else ""
    tick = translate_tick_bullet(get_attribute(level, "bullet-char"), font)
    for position, item in enumerate(list_element.iterfind("{*}list-item")):
        is_wrapper = depth in counters and len(item) > 0 and item[0].tag.endswith("}list")
        if not is_wrapper:
            if depth in counters:
                number = counters[depth] + 1
            else:
                number = int(get_attribute(level, "start-value", "1"))
            counters[depth] = int(get_attribute(item, "start-value", str(number)))
            for deeper in [other for other in counters if other > depth]:
                del counters[deeper]
        if is_wrapper or position == 0:
            item.set(item.tag.replace("}list-item", "}start-value"), str(counters[depth]))
        paragraph = item.find("{*}p")
        if tick and paragraph is not None:
            paragraph.text = f"{tick} {paragraph.text or ''}"
        for sub_list in item.iterfind("{*}list"):
            _prepare_list(sub_list, depth + 1, counters, levels)
