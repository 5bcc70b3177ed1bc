"""Renders an answer as Markdown. This module is slow to import, so it is imported lazily."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, MarkdownElement, TableElement
from rich.table import Table

from reactcli.ui.plain import sanitize


class _WrappingTable(TableElement):
    """Wraps a word that is wider than its column, such as a path. Rich would truncate it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                for column in table.columns:
                    column.overflow = "fold"
            yield table


class AnswerMarkdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {"table_open": _WrappingTable}

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_light", hyperlinks=False)
        # Rich's own parser drops anything that looks like HTML, such as Vec<String>.
        parser = MarkdownIt("commonmark", {"html": False})
        parser.enable(["table", "strikethrough"])
        parser.disable(["image", "reference"])
        self.parsed = parser.parse(sanitize(text))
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
