"""The lists of an OpenDocument file: their numbers where they go on, and bullets that are ticks."""

from reactcli.media.documents.package import Element, attribute
from reactcli.media.documents.symbols import tick_of_bullet

Counters = dict[int, int]  # the latest number at each level


def prepare_lists(body: Element, styles: dict[str, Element]) -> None:
    by_id: dict[str, Counters] = {}
    by_style: dict[str, Counters] = {}
    for outer in body.iter("{*}list"):
        if outer.getparent().tag.endswith(("}list-item", "}list-header")):
            continue
        style_name = attribute(outer, "style-name")
        counters = by_id.get(attribute(outer, "continue-list"), {})
        if not counters and attribute(outer, "continue-numbering") == "true":
            counters = by_style.get(style_name, {})
        by_id[attribute(outer, "id") or "?"] = by_style[style_name] = counters
        levels = {attribute(level, "level"): level for level in styles.get(style_name, [])}
        _prepare(outer, 1, counters, levels)


def _prepare(listed: Element, depth: int, counters: Counters, levels: dict[str, Element]) -> None:
    """A sub-list that goes on after a paragraph stands in an item of its own, which anydoc would count."""
    level = levels.get(str(depth))
    font = attribute(level.find("{*}text-properties"), "font-name") if level is not None else ""
    tick = tick_of_bullet(attribute(level, "bullet-char"), font)
    for position, item in enumerate(listed.iterfind("{*}list-item")):
        only_goes_on = depth in counters and len(item) and item[0].tag.endswith("}list")
        if not only_goes_on:
            number = counters[depth] + 1 if depth in counters else int(attribute(level, "start-value", "1"))
            counters[depth] = int(attribute(item, "start-value", str(number)))
            for deeper in [each for each in counters if each > depth]:
                del counters[deeper]
        if only_goes_on or not position:
            item.set(item.tag.replace("}list-item", "}start-value"), str(counters[depth]))
        if tick and (paragraph := item.find("{*}p")) is not None:
            paragraph.text = f"{tick} {paragraph.text or ''}"
        for inner in item.iterfind("{*}list"):
            _prepare(inner, depth + 1, counters, levels)
