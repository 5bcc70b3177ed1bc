"""Has anydoc parse a document, and writes the result as Markdown.

anydoc's own Markdown leaves merged cells blank, drops pictures without a trace, and escapes punctuation that
a search must find. `to_document` has no option to upload a file, as its other functions have.
"""

import re
import textwrap
from collections.abc import Iterable
from itertools import groupby, islice

import anydoc

from reactcli.core.errors import UsageError
from reactcli.media.documents.detection import encrypted
from reactcli.media.documents.result import (
    PICTURES,
    Converted,
    checkbox,
    enclosed,
    labelled,
    link,
    merged_cell,
)

_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_WORD = re.compile(r"\w+")
_MOST_LOOKED_FOR, _MOST_MISSING_WORDS = 500, 30


def parse(data: bytes, name: str, kind: anydoc.Format) -> anydoc.Document:
    try:
        return anydoc.to_document(data, kind)
    except anydoc.EncryptedError:
        raise encrypted(name) from None
    except anydoc.ResourceLimitError as error:
        cause = str(error).rpartition(": ")[2]
        raise UsageError(f"{name} is over a limit of size: {cause}. Pass a part of it.") from None


class MarkdownWriter:
    def __init__(self, quote_label: str = "") -> None:
        self._quote_label = quote_label
        self.notes: list[str] = []
        self._footnote_numbers: dict[str, int] = {}

    def write(self, document: anydoc.Document) -> Converted:
        parts = [self.blocks(document.blocks)]
        for footnote in document.notes:
            if footnote.id in self._footnote_numbers:  # otherwise its place was hidden or deleted
                parts.append(f"[^{self._footnote_numbers[footnote.id]}]: {self.blocks(footnote.blocks)}")
        text = "\n\n".join(parts).strip()
        if document.assets:
            self.notes.append(PICTURES)
        has_words = re.sub(r"\[picture\]|\[slide \d+\]", "", text).strip()
        return Converted(text if has_words else "", self.notes)

    def blocks(self, blocks: list[anydoc.Block] | None, separator: str = "\n\n") -> str:
        return separator.join(filter(None, map(self._block, blocks or [])))

    def _block(self, block: anydoc.Block) -> str:
        match block.kind:
            case "heading" if title := self._inlines(block.content).strip():
                return f"{'#' * (block.level or 1)} {title}"
            case "list" if block.list:
                return self._list(block.list)
            case "table" if block.table:
                return self._table(block.table)
            case "block_quote" if quoted := self.blocks(block.blocks):
                return f"{self._quote_label}\n{textwrap.indent(quoted, '> ')}".lstrip()
            case "code_block":
                return f"```{block.lang or ''}\n{block.text}\n```"
            case "math":
                return f"$${block.text}$$"
            case "rule":
                return "---"
        return self._inlines(block.content).strip()

    def _list(self, listed: anydoc.List) -> str:
        lines = []
        for number, item in enumerate(listed.items, listed.start):
            label = item.marker_label or _list_label(listed.marker, number)
            if not (text := self.blocks(item.blocks, "\n")):
                continue
            if text.startswith("#") and text.lstrip("# ").startswith(label):  # a heading that has its number
                lines.append(text)
            elif item.blocks[0].kind == "list":  # it only holds a list that goes on, and shows no number
                lines.append(textwrap.indent(text, "   "))
            else:
                lines.append(f"{label} {textwrap.indent(text, '   ').lstrip()}")
        return "\n".join(lines)

    def _table(self, table: anydoc.Table) -> str:
        grid = table.grid
        cells = [slot.cell for row in grid for slot in row if slot.cell]
        if len(cells) == 1:  # a frame around ordinary text
            return self.blocks(cells[0].blocks)
        rows: list[list[str]] = []
        for row in grid:
            rows.append([])
            for slot in row:
                if slot.cell:
                    text = self.blocks(slot.cell.blocks, "\n").replace("|", "\\|").replace("\n", "<br>")
                else:
                    direction = "left" if slot.origin_row == len(rows) - 1 else "above"
                    text = merged_cell(rows[slot.origin_row or 0][slot.origin_col or 0], direction)
                rows[-1].append(text)
        rows = [row for row in rows if any(row)]
        if rows:
            width = max(map(len, rows))
            rows[0] += [""] * (width - len(rows[0]))
            rows.insert(1, ["---"] * width)
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _inlines(self, inlines: list[anydoc.Inline] | None) -> str:
        pieces = []
        visible = (inline for inline in inlines or [] if inline.kind != "anchor")
        for style, group in groupby(visible, _style_of):
            text = "".join(map(self._inline, group))
            pieces.append(self.styled(text, *style))
        return re.sub(r"</(su[bp])><\1>", "", "".join(pieces))

    def styled(self, text: str, is_bold: bool, is_italic: bool, is_struck: bool) -> str:
        if is_bold:
            text = enclosed(text, "**")
        if is_italic:
            text = enclosed(text, "*")
        if is_struck:
            text = enclosed(text, "~~")
        return text

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link" if inline.target:
                text = self._inlines(inline.content)
                is_outside = inline.target.kind != "anchor"
                return link(text, inline.target.value) if is_outside and text else text
            case "image":
                self.notes.append(PICTURES)
                return labelled("picture", inline.alt) if inline.alt else "[picture]"
            case "note_ref" if inline.note_id:
                number = self._footnote_numbers.setdefault(inline.note_id, len(self._footnote_numbers) + 1)
                return f"[^{number}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return checkbox(bool(inline.checked))
        return inline.text or ""


def _style_of(inline: anydoc.Inline) -> tuple[bool, bool, bool]:
    style = inline.style
    return (style.bold, style.italic, style.strike) if style else (False, False, False)


def _list_label(marker: str, number: int) -> str:
    if marker == "bullet":
        return "-"
    label = str(number)
    if marker.endswith("alpha") and 0 < number < 1000:
        label = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif marker.endswith("roman") and 0 < number < 4000:
        label = ""
        for value, letters in _ROMAN.items():
            count, number = divmod(number, value)
            label += letters * count
    return f"{label.upper() if marker.startswith('upper') else label}."


def note_missing_words(converted: Converted, paragraphs: Iterable[list[str]]) -> None:
    """anydoc passes over markup that it does not know. This tells the model of any text that was in it.

    Each paragraph of the source is a list of pieces, between which a word may be split.
    """
    found = {*_WORD.findall(converted.text), *_WORD.findall(re.sub(r"[*~]|</?su[bp]>", "", converted.text))}
    candidates: dict[str, None] = {}
    for pieces in paragraphs:
        if not found.issuperset(_WORD.findall(re.sub("</?su[bp]>", "", "".join(pieces)))):
            candidates |= dict.fromkeys(word for word in _WORD.findall(" ".join(pieces)) if word not in found)
    missing = [word[:40] for word in islice(candidates, _MOST_LOOKED_FOR) if word not in converted.text]
    if missing:
        words = " ".join(missing[:_MOST_MISSING_WORDS])
        converted.notes.append(f"Some text could not be read in place. It has the words: {words}.")
