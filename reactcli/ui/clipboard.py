"""Copies text to the clipboard."""

import base64
import os
import subprocess
from contextlib import suppress
from typing import IO

from reactcli.core import children
from reactcli.core.programs import find_program

# Each program with its arguments, and the variable that shows whether it has a display to talk to.
_PROGRAMS = [
    (["pbcopy"], ""),
    (["wl-copy"], "WAYLAND_DISPLAY"),
    (["xclip", "-selection", "clipboard"], "DISPLAY"),
    (["xsel", "--clipboard", "--input"], "DISPLAY"),
]


def copy_with_program(text: str) -> bool:
    """Return whether a clipboard program took the text. Over SSH, it would be the wrong machine's."""
    if "SSH_CONNECTION" in os.environ:
        return False
    for (name, *arguments), variable in _PROGRAMS:
        program = find_program(name)
        if not program or (variable and not os.environ.get(variable)):
            continue
        # Some of them keep running, to serve the text.
        with children.exempt_new(), suppress(OSError, subprocess.SubprocessError):
            subprocess.run(
                [program, *arguments],
                input=text.encode(errors="replace"),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=5,
                check=True,
            )
            return True
    return False


def copy_with_terminal(text: str, terminal: IO[str]) -> None:
    """Ask the terminal to set the clipboard (OSC 52). It does not say whether it has."""
    terminal.write(f"\x1b]52;c;{base64.b64encode(text.encode(errors='replace')).decode()}\a")
    terminal.flush()
