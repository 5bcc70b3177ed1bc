"""Lends the terminal to the user's own code during a run, since a Python tool may print or ask for input."""

import builtins
import select
import termios
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from reactcli.ui.dialogs import CONTROL_CHARACTERS
from reactcli.ui.input_line import InputLine
from reactcli.ui.plain import sanitize

# How long the tool gets to read what was typed, in case it is waiting for input.
TOOL_READ_SECONDS = 0.2


@contextmanager
def lend_terminal(line: InputLine) -> Iterator[None]:
    """Hide the input line. It comes back for as long as the user types something that the tool ignores."""
    line.thread.hide()
    ended = threading.Event()

    def ask(prompt: object = "") -> str:
        """The built-in `input` cannot be cancelled, and would keep taking keys after its tool was stopped."""
        answer = None if ended.is_set() else line.ask(sanitize(str(prompt)) or "? ", ended.is_set)
        if answer is None:
            raise EOFError
        line.thread.hide()
        line.thread.print(f"{sanitize(f'{prompt}{answer}')}\n")
        return answer

    builtin_input = builtins.input
    watcher = threading.Thread(target=_show_line_when_needed, args=(line, ended), daemon=True)
    with _escape_ends_a_line():
        builtins.input = ask
        watcher.start()
        try:
            yield
        finally:
            builtins.input = builtin_input
            ended.set()
            line.dismiss_question()
            watcher.join()
            line.thread.hide()


def _show_line_when_needed(line: InputLine, ended: threading.Event) -> None:
    def has_input() -> bool:
        return bool(select.select([0], [], [], 0)[0])

    while not ended.wait(0.05):
        if not has_input() or ended.wait(TOOL_READ_SECONDS) or not has_input():
            continue
        line.thread.show()
        while not ended.wait(TOOL_READ_SECONDS):
            if line.is_empty and line.seconds_since_key > TOOL_READ_SECONDS:
                line.thread.hide()
                break


@contextmanager
def _escape_ends_a_line() -> Iterator[None]:
    """Otherwise the terminal would hold back Esc and the cursor keys until Enter."""
    with ExitStack() as restore:
        with suppress(termios.error):  # the terminal has been closed
            restore.callback(_set_attributes, termios.tcgetattr(0))
            changed = termios.tcgetattr(0)
            changed[CONTROL_CHARACTERS][termios.VEOL] = b"\x1b"
            _set_attributes(changed)
        yield


def _set_attributes(attributes: list[Any]) -> None:
    with suppress(termios.error):
        termios.tcsetattr(0, termios.TCSANOW, attributes)
