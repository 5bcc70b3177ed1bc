"""Gives the terminal to the user's own code during a run, since a Python tool may print or ask for input."""

import select
import termios
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from reactcli.ui.dialogs import CONTROL_CHARACTERS, LOCAL_MODES
from reactcli.ui.input_line import InputLine, Question
from reactcli.ui.plain import sanitize
from reactcli.ui.tool_prompts import answer_prompts_with

# How long the tool gets to read what was typed, in case it is waiting for input.
TOOL_READ_SECONDS = 0.2

_ESCAPE = b"\x1b"


@contextmanager
def give_terminal_to_tool(line: InputLine) -> Iterator[None]:
    """Hide the input line. It comes back for as long as the user types something that the tool ignores."""
    line.thread.hide()
    ended = threading.Event()
    one_at_a_time = threading.Lock()  # parallel tools may ask at once

    def ask(prompt: str, is_password: bool) -> str:
        with one_at_a_time:
            question = Question(sanitize(prompt) or "? ", is_password=is_password, is_remembered=False)
            answer = None if ended.is_set() else line.ask(question, ended.is_set)
            if answer is None:
                raise EOFError
            line.thread.hide()
            line.thread.print(sanitize(prompt if is_password else prompt + answer) + "\n")
            return answer

    watcher = threading.Thread(target=_show_line_when_needed, args=(line, ended), daemon=True)
    original_end_of_line = _set_end_of_line(_ESCAPE)
    try:
        with answer_prompts_with(ask):
            watcher.start()
            yield
    finally:
        ended.set()
        line.dismiss_question()
        watcher.join()
        if one_at_a_time.acquire(timeout=1):  # or a tool that is asking could show the line again
            one_at_a_time.release()
        line.thread.hide()
        _set_end_of_line(original_end_of_line)
        # This moves to a new row only if the tool has left its last line unfinished.
        line.thread.print(" " * line.app.output.get_size().columns + "\r\x1b[K")


def _show_line_when_needed(line: InputLine, ended: threading.Event) -> None:
    def has_input() -> bool:
        return bool(select.select([0], [], [], 0)[0])

    while not ended.wait(0.05):
        _set_end_of_line(_ESCAPE)  # the shell resets it after Ctrl-Z
        if not has_input() or ended.wait(TOOL_READ_SECONDS) or not has_input():
            continue
        line.thread.show()
        while not ended.wait(TOOL_READ_SECONDS):
            if line.is_empty and line.seconds_since_key > TOOL_READ_SECONDS:
                line.thread.hide()
                break


def _set_end_of_line(character: bytes) -> bytes:
    """Set the terminal's second line terminator, and return the old one.

    With Esc there, the terminal does not hold back Esc and the cursor keys until Enter.
    """
    with suppress(termios.error):  # the terminal has been closed
        attributes = termios.tcgetattr(0)
        previous: bytes = attributes[CONTROL_CHARACTERS][termios.VEOL]
        if previous != character and attributes[LOCAL_MODES] & termios.ICANON:
            attributes[CONTROL_CHARACTERS][termios.VEOL] = character
            termios.tcsetattr(0, termios.TCSANOW, attributes)
        return previous
    return character
