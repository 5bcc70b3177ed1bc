"""Questions for the user. They go to the controlling terminal, so piped text is never consent."""

import os
import sys
from contextlib import suppress

from reactcli.core.messages import Call
from reactcli.guard.approvals import Verdict
from reactcli.ui.plain import escaped


def confirm(question: str) -> bool:
    """No, unless a person is plainly there: a script run from a terminal must fail, not wait."""
    answer = _ask(f"{escaped(question)} [y/N] ") if sys.stderr.isatty() else None
    return (answer or "").lower() in ("y", "yes")


def approve(call: Call, preview: str) -> Verdict | None:
    choices = "[y]es, [n]o, [a]lways, or a reason: "
    answer = _ask(f"Run {call.tool}?\n{choices}", shown=(f"Approve {call.tool}", preview))
    if answer is None:
        return None
    word = answer.lower()
    is_always = word in ("a", "always")
    return Verdict(is_always or word in ("y", "yes"), is_always, "" if word in ("n", "no") else answer)


def _ask(prompt: str, shown: tuple[str, str] | None = None) -> str | None:
    import termios

    with (
        suppress(OSError, termios.error),
        open(os.open("/dev/tty", os.O_RDWR), "w", errors="replace") as terminal,
    ):
        descriptor = terminal.fileno()
        if os.tcgetpgrp(descriptor) != os.getpgrp():  # a background job
            return None
        termios.tcflush(descriptor, termios.TCIFLUSH)  # what was typed ahead answered something else
        if shown:
            from reactcli.ui import panels

            title, text = shown
            panels.make_console(terminal).print(
                panels.panel(title, panels.diff_text(escaped(text)), "yellow")
            )
        print(prompt, end="", file=terminal, flush=True)
        return os.read(descriptor, 4096).decode(errors="replace").strip()
    return None
