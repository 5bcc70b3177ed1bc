"""An answer as Markdown. This takes a while to import."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, MarkdownElement, TableElement
from rich.table import Table

from reactcli.ui.plain import safe


class _WrappingTable(TableElement):
    """Rich cuts a word that is wider than its column, such as a path."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class Answer(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {"table_open": _WrappingTable}

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_light", hyperlinks=False)
        # Rich's own parser drops anything that looks like HTML, such as Vec<String>.
        parser = MarkdownIt("commonmark", {"html": False})
        self.parsed = (
            parser.enable(["table", "strikethrough"]).disable(["image", "reference"]).parse(safe(text))
        )
        multiplies = re.search(r"[\d)]\*[\d(]", text)  # then 2*3*4 is a product, not emphasis
        for token in (child for block in self.parsed for child in block.children or ()):
            token.content = safe(token.content)  # an entity may have become a control character
            token.type = "hardbreak" if token.type == "softbreak" else token.type
            if token.type.startswith("em_") and token.markup == "*" and multiplies:
                token.type, token.tag, token.content, token.nesting = "text", "", "*", 0
