"""Parses a document with anydoc, and renders the result as Markdown.

anydoc's own Markdown output is not used because it leaves merged cells blank, drops pictures silently, and
escapes punctuation that a search must be able to find. Also, unlike anydoc's other functions, `to_document`
has no option to upload the file.
"""

import re
import textwrap
from collections.abc import Iterable
from itertools import groupby, islice

import anydoc

from reactcli.core.errors import UsageError
from reactcli.media.documents.detection import build_encrypted_error
from reactcli.media.documents.result import (
    PICTURES_NOTE,
    ConvertedDocument,
    enclose,
    format_annotation,
    format_checkbox,
    format_link,
    format_merged_cell,
)

_ROMAN_NUMERALS = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN_NUMERALS |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_WORD = re.compile(r"\w+")
_MAX_CANDIDATE_WORDS = 500
_MAX_MISSING_WORDS = 30


def parse_document(data: bytes, name: str, file_format: anydoc.Format) -> anydoc.Document:
    try:
        return anydoc.to_document(data, file_format)
    except anydoc.EncryptedError:
        raise build_encrypted_error(name) from None
    except anydoc.ResourceLimitError as error:
        cause = str(error).rpartition(": ")[2]
        raise UsageError(f"{name} is over a limit of size: {cause}. Pass a part of it.") from None


class MarkdownWriter:
    def __init__(self, quote_label: str = "") -> None:
        self._quote_label = quote_label
        self.notes: list[str] = []
        self._footnote_numbers: dict[str, int] = {}

    def write(self, document: anydoc.Document) -> ConvertedDocument:
        parts = [self.render_blocks(document.blocks)]
        for footnote in document.notes:
            if footnote.id in self._footnote_numbers:  # otherwise its reference was hidden or deleted
                number = self._footnote_numbers[footnote.id]
                parts.append(f"[^{number}]: {self.render_blocks(footnote.blocks)}")
        text = "\n\n".join(parts).strip()
        if document.assets:
            self.notes.append(PICTURES_NOTE)
        has_words = bool(re.sub(r"\[picture\]|\[slide \d+\]", "", text).strip())
        return ConvertedDocument(text if has_words else "", self.notes)

    def render_blocks(self, blocks: list[anydoc.Block] | None, separator: str = "\n\n") -> str:
        rendered = (self._render_block(block) for block in blocks or [])
        return separator.join(text for text in rendered if text)

    def _render_block(self, block: anydoc.Block) -> str:
        match block.kind:
            case "heading" if title := self._render_inlines(block.content).strip():
                return f"{'#' * (block.level or 1)} {title}"
            case "list" if block.list:
                return self._render_list(block.list)
            case "table" if block.table:
                return self._render_table(block.table)
            case "block_quote" if quoted := self.render_blocks(block.blocks):
                return f"{self._quote_label}\n{textwrap.indent(quoted, '> ')}".lstrip()
            case "code_block":
                return f"```{block.lang or ''}\n{block.text}\n```"
            case "math":
                return f"$${block.text}$$"
            case "rule":
                return "---"
        return self._render_inlines(block.content).strip()

    def _render_list(self, source: anydoc.List) -> str:
        lines = []
        for number, item in enumerate(source.items, source.start):
            label = item.marker_label or _format_list_label(source.marker, number)
            text = self.render_blocks(item.blocks, "\n")
            if not text:
                continue
            if text.startswith("#") and text.lstrip("# ").startswith(label):  # an already numbered heading
                lines.append(text)
            elif item.blocks[0].kind == "list":  # it only wraps a continued sub-list, so it has no label
                lines.append(textwrap.indent(text, "   "))
            else:
                lines.append(f"{label} {textwrap.indent(text, '   ').lstrip()}")
        return "\n".join(lines)

    def _render_table(self, table: anydoc.Table) -> str:
        grid = table.grid
        cells = [slot.cell for row in grid for slot in row if slot.cell]
        if len(cells) == 1:  # a single cell is only a border around ordinary text
            return self.render_blocks(cells[0].blocks)
        rows: list[list[str]] = []
        for row in grid:
            rows.append([])
            for slot in row:
                if slot.cell:
                    text = self.render_blocks(slot.cell.blocks, "\n")
                    text = text.replace("|", "\\|").replace("\n", "<br>")
                else:
                    direction = "left" if slot.origin_row == len(rows) - 1 else "above"
                    text = format_merged_cell(rows[slot.origin_row or 0][slot.origin_col or 0], direction)
                rows[-1].append(text)
        rows = [row for row in rows if any(row)]
        if rows:
            width = max(map(len, rows))
            rows[0] += [""] * (width - len(rows[0]))
            rows.insert(1, ["---"] * width)
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _render_inlines(self, inlines: list[anydoc.Inline] | None) -> str:
        pieces = []
        visible = (inline for inline in inlines or [] if inline.kind != "anchor")
        for style, group in groupby(visible, _get_style):
            text = "".join(map(self._render_inline, group))
            pieces.append(self.apply_style(text, *style))
        return re.sub(r"</(su[bp])><\1>", "", "".join(pieces))

    def apply_style(self, text: str, is_bold: bool, is_italic: bool, is_struck: bool) -> str:
        if is_bold:
            text = enclose(text, "**")
        if is_italic:
            text = enclose(text, "*")
        if is_struck:
            text = enclose(text, "~~")
        return text

    def _render_inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link" if inline.target:
                text = self._render_inlines(inline.content)
                is_external = inline.target.kind != "anchor"
                return format_link(text, inline.target.value) if is_external and text else text
            case "image":
                self.notes.append(PICTURES_NOTE)
                return format_annotation("picture", inline.alt) if inline.alt else "[picture]"
            case "note_ref" if inline.note_id:
                number = self._footnote_numbers.setdefault(inline.note_id, len(self._footnote_numbers) + 1)
                return f"[^{number}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return format_checkbox(bool(inline.checked))
        return inline.text or ""


def _get_style(inline: anydoc.Inline) -> tuple[bool, bool, bool]:
    style = inline.style
    return (style.bold, style.italic, style.strike) if style else (False, False, False)


def _format_list_label(marker: str, number: int) -> str:
    if marker == "bullet":
        return "-"
    label = str(number)
    if marker.endswith("alpha") and 0 < number < 1000:
        label = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif marker.endswith("roman") and 0 < number < 4000:
        label = ""
        for value, letters in _ROMAN_NUMERALS.items():
            count, number = divmod(number, value)
            label += letters * count
    return f"{label.upper() if marker.startswith('upper') else label}."


def add_missing_words_note(converted: ConvertedDocument, paragraphs: Iterable[list[str]]) -> None:
    """Add a note that lists the words of the source document that are missing from the converted text.

    anydoc silently skips markup that it does not recognise, including any text inside. Each of `paragraphs`
    is a list of text runs from the source, and a word may be split across runs.
    """
    without_markup = re.sub(r"[*~]|</?su[bp]>", "", converted.text)
    present = {*_WORD.findall(converted.text), *_WORD.findall(without_markup)}
    candidates: dict[str, None] = {}
    for runs in paragraphs:
        if not present.issuperset(_WORD.findall(re.sub("</?su[bp]>", "", "".join(runs)))):
            candidates |= dict.fromkeys(word for word in _WORD.findall(" ".join(runs)) if word not in present)
    missing = [word[:40] for word in islice(candidates, _MAX_CANDIDATE_WORDS) if word not in converted.text]
    if missing:
        words = " ".join(missing[:_MAX_MISSING_WORDS])
        converted.notes.append(f"Some text could not be read in place. It has the words: {words}.")
