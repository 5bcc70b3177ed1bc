"""Text that is struck out or raised in only a part of a cell. duke-sheets gives such a cell as plain text."""

import re
import tempfile
from pathlib import Path
from typing import Any

from reactcli.media.documents.package import Element, Package, attribute, is_set
from reactcli.media.documents.result import SCRIPT_TAGS, enclosed
from reactcli.media.documents.symbols import is_symbol_font, symbol_text

# Characters for private use. The first begins a text of several runs. The other stands around a run that has
# the style of its cell, which is not known until the cell is read.
_HAS_RUNS, _STYLE_OF_CELL = "\U000f0000", "\U000f0001"
_SPECIAL_FONT = re.compile(
    rb'<(\w+:)?(strike\b(?! val="(false|0)")|vertAlign val="su|rFont val="(Symbol|W..?.dings))'
)
# The record of a font in an .xls file, if it is struck out, raised or lowered, or has symbols.
_XLS_FONT = re.compile(
    rb"\x31\x00[\x10-\x60]\x00..(?:[\x08-\x0f\x18-\x1f\x88-\x8f]\x00|.\x00....[\x01\x02]\x00|.{8}\x02)",
    re.DOTALL,
)


def may_be_in_xls(data: bytes) -> bool:
    return bool(_XLS_FONT.search(data))


def as_xlsx(book: Any) -> bytes:
    """duke-sheets keeps the runs, but gives them only in a file that it saves."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "workbook.xlsx")
        book.save(str(file))
        return file.read_bytes()


def mark_runs(package: Package) -> bool:
    """Write the marks into the texts themselves. False if none needs any."""
    has_special_font = package.has("xl/styles.xml") and _SPECIAL_FONT.search(package.read("xl/styles.xml"))
    is_changed = False
    for part in package.names:
        if not re.fullmatch(r"xl/(sharedStrings|worksheets/[^/]+)\.xml", part, re.IGNORECASE):
            continue
        content = package.read(part)
        if b"rPr>" in content and (has_special_font or _SPECIAL_FONT.search(content)):
            for text in package.xml(part).iter("{*}si", "{*}is"):
                _mark(text.findall("{*}r"))
            is_changed = True
    return is_changed


def _mark(runs: list[Element]) -> None:
    for run in runs:
        style, text = run.find("{*}rPr"), run.find("{*}t")
        if text is None:
            continue
        words = text.text or ""
        if style is None:
            words = enclosed(words, _STYLE_OF_CELL)
        else:
            words = symbol_text(words, attribute(style.find("{*}rFont"), "val"))
            if tag := SCRIPT_TAGS.get(attribute(style.find("{*}vertAlign"), "val")):
                words = enclosed(words, f"<{tag}>", f"</{tag}>")
            if is_set(style.find("{*}strike")):
                words = enclosed(words, "~~")
        text.text = _HAS_RUNS + words


def with_marks(text: str, font: Any) -> str:
    """The font is that of the cell, if it has a style."""
    is_struck = bool(font and font.strikethrough)
    if _HAS_RUNS in text:
        return (
            text.replace(_HAS_RUNS, "").replace(_STYLE_OF_CELL, "~~" if is_struck else "").replace("~~~~", "")
        )
    if font and is_symbol_font(font.name):
        text = symbol_text(text, font.name)
    return enclosed(text, "~~") if is_struck else text
