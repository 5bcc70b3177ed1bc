"""Sets the terminal's title and rings its bell, for a user who has turned to another window."""

from pathlib import Path

from reactcli.ui.input_line import InputLine

AWAY_SECONDS = 5.0  # The bell rings only if no key has been pressed for this long.

_SAVE_TITLE = "\x1b[22;0t"
_RESTORE_TITLE = "\x1b[23;0t"


class Alerts:
    def __init__(self, line: InputLine) -> None:
        self._line = line
        self._has_saved_title = False

    def working(self) -> None:
        self._set_title("Working")

    def needs_answer(self) -> None:
        self._set_title("Needs approval")
        self._ring()

    def finished(self, is_answered: bool) -> None:
        self._set_title("Done" if is_answered else "Stopped")
        self._ring()

    def close(self) -> None:
        if self._has_saved_title:
            # A terminal that cannot restore its title is left with its default one.
            self._line.thread.print(f"\x1b]2;\x1b\\{_RESTORE_TITLE}")

    def _set_title(self, state: str) -> None:
        if not self._has_saved_title:
            self._line.thread.print(_SAVE_TITLE)
            self._has_saved_title = True
        directory = "".join(character for character in Path.cwd().name if character.isprintable())
        self._line.thread.print(f"\x1b]2;{state} · reactcli · {directory}\x1b\\")

    def _ring(self) -> None:
        if self._line.seconds_since_key >= AWAY_SECONDS:
            self._line.thread.print("\a")
