"""The layout of the input line: the run above it, and the completions and the status bar below it."""

import textwrap
from collections.abc import Callable

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import AnyFormattedText
from prompt_toolkit.layout import (
    AnyContainer,
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    VSplit,
    Window,
)
from prompt_toolkit.layout.processors import (
    AfterInput,
    AppendAutoSuggestion,
    ConditionalProcessor,
    PasswordProcessor,
)
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

MAX_MENU_ROWS = 8

# No fixed colours, so that it suits light and dark terminals alike.
STYLE = Style.from_dict(
    {
        "auto-suggestion": "fg:default dim",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default fg:default reverse",
        "completion-menu.meta.completion": "bg:default fg:default dim",
        "completion-menu.meta.completion.current": "bg:default fg:default dim",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:default fg:default reverse",
    }
)


def build_layout(
    buffer: Buffer,
    get_text_above: Callable[[], AnyFormattedText],
    get_prompt: Callable[[], str],
    get_hint: Callable[[], str],
    get_status: Callable[[], AnyFormattedText],
    is_password: Condition,
) -> Layout:
    def wrap_prompt() -> list[str]:
        """Return the prompt's rows. The user types on the last, so some space is left there."""
        width = get_app().output.get_size().columns
        *leading, last = get_prompt().split("\n")
        rows = [row for line in leading for row in textwrap.wrap(line, width, break_on_hyphens=False)]
        last_rows = textwrap.wrap(last, max(width - 12, 8), break_on_hyphens=False) or [""]
        return [*rows, *last_rows[:-1], f"{last_rows[-1]} "]

    def get_line_prefix(line_number: int, wrap_count: int) -> AnyFormattedText:
        return [("bold", wrap_prompt()[-1])] if line_number == wrap_count == 0 else "  "

    search = SearchToolbar()
    control = BufferControl(
        buffer,
        search_buffer_control=search.control,
        preview_search=True,
        input_processors=[
            ConditionalProcessor(PasswordProcessor(), is_password),
            AppendAutoSuggestion(),
            AfterInput(get_hint, "dim"),
        ],
    )
    line = Window(control, wrap_lines=True, get_line_prefix=get_line_prefix, dont_extend_height=True)
    rows: list[AnyContainer] = [
        _build_optional_text(get_text_above),
        _build_optional_text(lambda: "\n".join(wrap_prompt()[:-1]), "bold"),
        line,
        search,
        VSplit([Window(width=1, height=0), CompletionsMenu(MAX_MENU_ROWS), Window(height=0)]),
        Window(FormattedTextControl(get_status), height=1),
    ]
    return Layout(HSplit(rows), focused_element=line)


def _build_optional_text(get_text: Callable[[], AnyFormattedText], style: str = "") -> ConditionalContainer:
    window = Window(FormattedTextControl(get_text, style), dont_extend_height=True)
    return ConditionalContainer(window, Condition(lambda: bool(get_text())))
