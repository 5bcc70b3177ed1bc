"""Questions for the user. They go to the controlling terminal, so piped text is never consent."""

import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from reactcli.core.errors import UsageError
from reactcli.core.events import ToolCall
from reactcli.guard.approvals import LONGEST_OFFER, Approval, Verdict
from reactcli.guard.rules import Rule
from reactcli.ui.plain import escaped


class Screen(Protocol):
    def ask(self, prompt: str, until: Callable[[], bool] | None = None) -> str | None: ...


screens: list[Screen] = []  # the trace that is drawing on the terminal, and has shown the call


def confirm(question: str) -> bool:
    """No, unless a person is plainly there: a script run from a terminal must fail, not wait."""
    answer = on_terminal(f"{escaped(question)} [y/N] ") if sys.stderr.isatty() else None
    return (answer or "").lower() in ("y", "yes")


def line(prompt: str, until: Callable[[], bool] = bool) -> str | None:
    """For a question whose words come from outside."""
    if screens:
        return screens[-1].ask(escaped(prompt), until)
    return on_terminal(escaped(prompt), until=until)


def approve(approval: Approval) -> Verdict | None:
    call = approval.call
    patterns = ", ".join(f"`{rule.pattern}`" for rule in approval.offer if rule.pattern).replace("\n", "\\n")
    always = f"[a]lways{f' for {escaped(patterns)}' if patterns else ''}, " if approval.offer else ""
    if len(always) > LONGEST_OFFER:
        always = ""
    question = f"Run {call.tool}? {approval.remark}".strip()
    prompt = f"{question}\n[y]es, [n]o, {always}or a reason: "
    if screens:
        answer = screens[-1].ask(prompt)
    else:
        answer = on_terminal(prompt, ToolCall(call.id, call.tool, call.arguments, preview=approval.preview))
    if answer is None:
        return None
    if answer.lower() in ("a", "always"):
        return Verdict(True, approval.offer if always else ())
    if rule := _typed_rule(answer, call.tool):
        return Verdict(True, (rule,))
    if answer.lower() in ("y", "yes", "n", "no", "\x1b"):
        return Verdict(answer.lower().startswith("y"))
    return Verdict(False, reason=answer)


def _typed_rule(answer: str, tool: str) -> Rule | None:
    """The rule in an answer such as "always shell(make *)"."""
    word, _, rest = answer.partition(" ")
    with suppress(UsageError):
        if word.lower() in ("a", "always") and (rule := Rule.parse(rest)).is_for(tool):
            return rule
    return None


def has_terminal() -> bool:
    """Whether a question would reach a person: there is a terminal, and this is no background job."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def on_terminal(
    prompt: str, call: ToolCall | None = None, until: Callable[[], bool] | None = None
) -> str | None:
    """With `until`, the wait ends when that is true, and Ctrl-D is no answer."""
    import termios

    with (
        suppress(OSError, termios.error),
        open(os.open("/dev/tty", os.O_RDWR), "w", errors="replace") as terminal,
    ):
        descriptor = terminal.fileno()
        if os.tcgetpgrp(descriptor) != os.getpgrp():  # a background job
            return None
        if early := _typed_ahead(descriptor):
            print(f"\nTyped before this question, and not its answer: {escaped(early)}", file=terminal)
        if call:
            from reactcli.ui import frame, panels, steps

            console = panels.make_console(terminal)
            drawn, opened = frame.Frame().add(steps.call_panel(call, console.width), "")
            console.print(drawn, opened.bottom())
        print(prompt, end="", file=terminal, flush=True)
        if until is None:
            return os.read(descriptor, 4096).decode(errors="replace").strip()
        if (answer := read_line(descriptor, until)) is None:
            print(file=terminal)
        return answer
    return None


def read_line(descriptor: int, until: Callable[[], bool]) -> str | None:
    """None at the end of the input, or once `until` is true."""
    data = b""
    while not data.endswith(b"\n"):
        if until():
            return None
        if select.select([descriptor], [], [], 0.05)[0]:
            if not (byte := os.read(descriptor, 1)):
                break
            data += byte
    return data.decode(errors="replace").strip() if data else None


def _typed_ahead(descriptor: int) -> str:
    """Take it out of the way, with any unfinished line."""
    import termios

    usual, at_once = termios.tcgetattr(descriptor), termios.tcgetattr(descriptor)
    at_once[3] &= ~termios.ICANON
    at_once[6][termios.VMIN] = at_once[6][termios.VTIME] = 0
    termios.tcsetattr(descriptor, termios.TCSANOW, at_once)
    try:
        return os.read(descriptor, 4096).decode(errors="replace").strip()
    finally:
        termios.tcsetattr(descriptor, termios.TCSAFLUSH, usual)
