"""Keeps strikethrough, superscripts, subscripts and symbol fonts that apply to only part of an Excel cell.

duke-sheets returns a rich text cell as plain text, so the markup is written into the text beforehand.
"""

import re
import tempfile
from pathlib import Path
from typing import Any

from reactcli.media.documents.package import Element, Package, get_attribute, is_toggle_on
from reactcli.media.documents.result import SCRIPT_TAGS, enclose
from reactcli.media.documents.symbols import is_symbol_font, translate_symbols

# Two private-use characters serve as temporary markers. The first starts each run of a rich text cell.
_RUN_MARKER = "\U000f0000"
# The second surrounds a run that inherits the cell's style, which is not known until the cell is read.
_CELL_STYLE_MARKER = "\U000f0001"
_SPECIAL_FONT = re.compile(
    rb'<(\w+:)?(strike\b(?! val="(false|0)")|vertAlign val="su|rFont val="(Symbol|W..?.dings))'
)
# Matches the .xls record of a strikethrough, superscript, subscript or symbol font.
_XLS_SPECIAL_FONT = re.compile(
    rb"\x31\x00[\x10-\x60]\x00..(?:[\x08-\x0f\x18-\x1f\x88-\x8f]\x00|.\x00....[\x01\x02]\x00|.{8}\x02)",
    re.DOTALL,
)


def may_have_special_font(xls: bytes) -> bool:
    """Return whether an .xls file may use a font that needs markup."""
    return bool(_XLS_SPECIAL_FONT.search(xls))


def convert_to_xlsx(book: Any) -> bytes:
    """Return a workbook as .xlsx bytes. duke-sheets exposes rich text runs only in the files it saves."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "workbook.xlsx")
        book.save(str(file))
        return file.read_bytes()


def mark_rich_text(package: Package) -> bool:
    """Write markup into the text of the rich text cells, and return whether any part needed it."""
    styles = package.read("xl/styles.xml") if package.has("xl/styles.xml") else b""
    has_special_font = bool(_SPECIAL_FONT.search(styles))
    is_changed = False
    for part in package.names:
        if not re.fullmatch(r"xl/(sharedStrings|worksheets/[^/]+)\.xml", part, re.IGNORECASE):
            continue
        content = package.read(part)
        if b"rPr>" in content and (has_special_font or _SPECIAL_FONT.search(content)):
            for text in package.read_xml(part).iter("{*}si", "{*}is"):
                _mark_runs(text.findall("{*}r"))
            is_changed = True
    return is_changed


def _mark_runs(runs: list[Element]) -> None:
    for run in runs:
        style = run.find("{*}rPr")
        text = run.find("{*}t")
        if text is None:
            continue
        content = text.text or ""
        if style is None:
            content = enclose(content, _CELL_STYLE_MARKER)
        else:
            content = translate_symbols(content, get_attribute(style.find("{*}rFont"), "val"))
            if tag := SCRIPT_TAGS.get(get_attribute(style.find("{*}vertAlign"), "val")):
                content = enclose(content, f"<{tag}>", f"</{tag}>")
            if is_toggle_on(style.find("{*}strike")):
                content = enclose(content, "~~")
        text.text = _RUN_MARKER + content


def apply_cell_font(text: str, font: Any) -> str:
    """Return a cell's text with the markup for the cell's font, which is None if the cell has no style."""
    is_struck = bool(font and font.strikethrough)
    if _RUN_MARKER in text:
        cell_markup = "~~" if is_struck else ""
        return text.replace(_RUN_MARKER, "").replace(_CELL_STYLE_MARKER, cell_markup).replace("~~~~", "")
    if font and is_symbol_font(font.name):
        text = translate_symbols(text, font.name)
    return enclose(text, "~~") if is_struck else text
