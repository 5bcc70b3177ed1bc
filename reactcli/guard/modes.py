"""The modes, which decide how much an agent may do without asking."""

from typing import Literal, get_args

from reactcli.core.errors import UsageError, suggest

Mode = Literal["plan", "ask", "auto"]

MODES: tuple[Mode, ...] = get_args(Mode)
MODE_SUMMARIES: dict[Mode, str] = {
    "plan": "Only reads. Tools with side effects are refused.",
    "ask": "Asks before each call that needs approval.",
    "auto": "Runs commands and edits in the sandbox without asking.",
}


def parse_mode(name: str) -> Mode:
    for mode in MODES:
        if mode == name:
            return mode
    raise UsageError(f"There is no mode {name!r}. {suggest(name, MODES)}")
