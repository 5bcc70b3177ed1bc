"""Renders an answer as Markdown. This module is slow to import, so it is imported lazily."""

import re
from typing import Any, ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown, MarkdownElement, TableElement
from rich.segment import Segment
from rich.style import Style
from rich.table import Table

from reactcli.ui.highlighting import highlight_code
from reactcli.ui.plain import sanitize


class _WrappingTable(TableElement):
    """Wraps a word that is wider than its column, such as a path. Rich would truncate it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                for column in table.columns:
                    column.overflow = "fold"
            yield table


class _CodePlaceholder(CodeBlock):
    """Leaves a marked line where a code block belongs. Rich would indent, wrap and pad the code itself."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        marker = Style.from_meta({"code": self.text.plain, "language": self.lexer_name})
        yield Segment("…", marker)
        yield Segment.line()


class AnswerMarkdown(Markdown):
    """Code blocks are printed exactly as they are written, so that they can be copied from the terminal."""

    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "table_open": _WrappingTable,
        "fence": _CodePlaceholder,
        "code_block": _CodePlaceholder,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _parse(sanitize(text))
        has_multiplication = bool(re.search(r"[\d)]\*[\d(]", text))  # 2*3*4 is a product, not emphasis.
        for block in self.parsed:
            for token in block.children or ():
                token.content = sanitize(token.content)  # An entity may have decoded to a control character.
                if token.type == "softbreak":
                    token.type = "hardbreak"
                if has_multiplication and token.type.startswith("em_") and token.markup == "*":
                    token.type = "text"
                    token.tag = ""
                    token.content = "*"
                    token.nesting = 0

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        segments: list[Segment] = []
        for item in super().__rich_console__(console, options):
            segments += [item] if isinstance(item, Segment) else console.render(item, options)
        for line in Segment.split_lines(segments):
            markers = map(_get_meta, line)
            if block := next((meta for meta in markers if "code" in meta), None):
                if list_marker := _strip_padding([part for part in line if "code" not in _get_meta(part)]):
                    yield from list_marker
                    yield Segment.line()
                code = highlight_code(block["code"].removesuffix("\n"), block["language"])
                yield from code.render(console)
            else:
                yield from _strip_padding(line)
            yield Segment.line()


def _get_meta(segment: Segment) -> dict[str, Any]:
    return segment.style.meta if segment.style else {}


def _strip_padding(line: list[Segment]) -> list[Segment]:
    width = cell_len("".join(segment.text for segment in line).rstrip(" "))
    return Segment.adjust_line_length(line, width, pad=False) if width else []


def _parse(text: str) -> list[Token]:
    # Rich's own parser drops anything that looks like HTML, such as Vec<String>.
    parser = MarkdownIt("commonmark", {"html": False})
    parser.enable(["table", "strikethrough"])
    parser.disable(["image", "reference"])
    return parser.parse(text)


def find_code_blocks(text: str) -> list[str]:
    return [
        token.content.removesuffix("\n") for token in _parse(text) if token.type in ("fence", "code_block")
    ]
