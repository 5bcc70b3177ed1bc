"""Asks the user for confirmations, approvals and other input.

Answers are read from the controlling terminal, so piped text can never count as consent.
"""

import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from reactcli.core.errors import UsageError
from reactcli.core.events import ToolCall
from reactcli.guard.approval_requests import MAX_SUGGESTED_RULES_CHARS, ApprovalRequest, ApprovalResponse
from reactcli.guard.rules import UNSANDBOXED, Rule
from reactcli.ui.plain import escape_controls

_ESCAPE = "\x1b"
# Indexes into the list that termios.tcgetattr returns.
LOCAL_MODES = 3
CONTROL_CHARACTERS = 6


class Screen(Protocol):
    def ask(self, prompt: str, until: Callable[[], bool] | None = None) -> str | None: ...


# The traces that are drawing on the terminal. The last one asks the questions, as it has shown the call.
active_screens: list[Screen] = []


def never() -> bool:
    """The `until` condition for waiting indefinitely."""
    return False


def confirm(question: str) -> bool:
    """Ask a yes-or-no question. The answer is no if stderr is not a terminal.

    A script that was started from a terminal must fail rather than wait for an answer.
    """
    if not sys.stderr.isatty():
        return False
    answer = ask_on_terminal(f"{escape_controls(question)} [y/N] ")
    return answer is not None and answer.lower() in ("y", "yes")


def ask_line(prompt: str, until: Callable[[], bool] = never) -> str | None:
    """Ask a question whose text is untrusted, and return the line typed, or None if there is no answer."""
    if active_screens:
        return active_screens[-1].ask(escape_controls(prompt), until)
    return ask_on_terminal(escape_controls(prompt), until=until)


def approve(request: ApprovalRequest) -> ApprovalResponse | None:
    """Ask the user whether a call may run. Return None if there is no answer."""
    call = request.call
    rules = _list_reviewable_rules(request)
    question = escape_controls(f"Run {call.tool}? {request.note}".strip())
    prompt = f"{question}\n{_format_choices(rules, request.can_save_rules)}"
    if active_screens:
        answer = active_screens[-1].ask(prompt)
    else:
        event = ToolCall(call.id, call.tool, call.arguments, preview=request.preview)
        answer = ask_on_terminal(prompt, event)
    if answer is None:
        return None
    if answer.lower() in ("a", "always"):
        return ApprovalResponse(True, rules)
    if answer.lower() in ("s", "save") and rules and request.can_save_rules:
        return ApprovalResponse(True, rules, saves_rules=True)
    if rule := _parse_always_rule(answer, request):
        return ApprovalResponse(True, (rule,))
    if answer.lower() in ("y", "yes"):
        return ApprovalResponse(True)
    if answer.lower() in ("n", "no", _ESCAPE):
        return ApprovalResponse(False)
    return ApprovalResponse(False, reason=answer)


def _list_reviewable_rules(request: ApprovalRequest) -> tuple[Rule, ...]:
    if len(_format_rules(request.suggested_rules)) > MAX_SUGGESTED_RULES_CHARS:
        return ()
    return request.suggested_rules


def _format_rules(rules: tuple[Rule, ...]) -> str:
    return escape_controls(" and ".join(map(str, rules))).replace("\n", "\\n")


def _format_choices(rules: tuple[Rule, ...], can_save: bool) -> str:
    if not rules:
        return "[y]es, [n]o, or a reason: "
    save_choice = "[s]ave that rule for this project, " if can_save else ""
    return f"[y]es, [n]o, [a]lways allow {_format_rules(rules)}, {save_choice}or a reason: "


def _parse_always_rule(answer: str, request: ApprovalRequest) -> Rule | None:
    """Return the rule in an answer such as "always shell(make *)", or None if it has none for this call."""
    word, _, rest = answer.partition(" ")
    if word.lower() not in ("a", "always"):
        return None
    with suppress(UsageError):
        rule = Rule.parse(rest)
        if rule.applies_to(request.call.tool) or (rule.tool, request.call.tool) == (UNSANDBOXED, "shell"):
            return rule
    return None


def has_terminal() -> bool:
    """Return whether the user can be asked: there is a terminal, and this process is in its foreground."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def ask_on_terminal(
    prompt: str, call: ToolCall | None = None, until: Callable[[], bool] | None = None
) -> str | None:
    """Show `call`, if any, and the prompt. Return the line typed, or None if the user cannot be asked.

    With `until`, also return None as soon as `until()` is true, or when the user presses Ctrl-D.
    """
    import termios

    with (
        suppress(OSError, termios.error),
        open(os.open("/dev/tty", os.O_RDWR), "w", errors="replace") as terminal,
    ):
        descriptor = terminal.fileno()
        if os.tcgetpgrp(descriptor) != os.getpgrp():  # This process is in the background.
            return None
        if typeahead := _drain_typeahead(descriptor):
            print(
                f"\nTyped before this question, and not its answer: {escape_controls(typeahead)}",
                file=terminal,
            )
        if call:
            from reactcli.ui import frame, panels, steps

            console = panels.make_console(terminal)
            rendered, open_frame = frame.Frame().add(steps.render_call(call, console.width), "")
            console.print(rendered, open_frame.render_bottom())
        print(prompt, end="", file=terminal, flush=True)
        if until is None:
            return os.read(descriptor, 4096).decode(errors="replace").strip()
        answer = read_line(descriptor, until)
        if answer is None:
            print(file=terminal)
        return answer
    return None


def read_line(descriptor: int, until: Callable[[], bool]) -> str | None:
    """Return the next line, stripped, or None at the end of the input or once `until()` is true."""
    data = b""
    while not data.endswith(b"\n"):
        if until():
            return None
        readable, _, _ = select.select([descriptor], [], [], 0.05)
        if readable:
            byte = os.read(descriptor, 1)
            if not byte:
                break
            data += byte
    return data.decode(errors="replace").strip() if data else None


def _drain_typeahead(descriptor: int) -> str:
    """Remove and return the input that is already typed, including an unfinished line."""
    import termios

    original_mode = termios.tcgetattr(descriptor)
    nonblocking_mode = termios.tcgetattr(descriptor)
    nonblocking_mode[LOCAL_MODES] &= ~termios.ICANON
    nonblocking_mode[CONTROL_CHARACTERS][termios.VMIN] = 0
    nonblocking_mode[CONTROL_CHARACTERS][termios.VTIME] = 0
    termios.tcsetattr(descriptor, termios.TCSANOW, nonblocking_mode)
    try:
        return os.read(descriptor, 4096).decode(errors="replace").strip()
    finally:
        termios.tcsetattr(descriptor, termios.TCSAFLUSH, original_mode)
