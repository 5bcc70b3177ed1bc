"""Runs a child process for a tool: detached from the terminal, with bounded output, and never left behind."""

import atexit
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from reactcli.core.environment import own_environment
from reactcli.core.errors import ToolError
from reactcli.core.programs import find_program
from reactcli.guard.secrets import DiffFilter
from reactcli.tools.jobs import own_ending, process_output
from reactcli.tools.output import CommandOutput, with_hint

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox

_NO_KEYBOARD = {
    **dict.fromkeys(["PAGER", "GIT_PAGER", "MANPAGER"], "cat"),
    **dict.fromkeys(["EDITOR", "VISUAL", "GIT_EDITOR"], "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}
_LINGER = 0.2  # how long background children may go on writing after the command ends

_running: set[int] = set()


def in_shell(line: str) -> list[str]:
    return [find_program("bash") or "/bin/sh", "-c", line]


def run_process(
    command: Sequence[str],
    environment: dict[str, str],
    sandbox: "Sandbox | None" = None,
    echo: Callable[[bytes], object] = len,
) -> str:
    """Its stdout and stderr together. A non-zero exit is a ToolError."""
    with own_ending() as end_with, ExitStack() as afterwards:
        renamed: dict[Path, Path] = {}
        wrapped = command
        if sandbox:
            wrapped = sandbox.wrap(command)
            renamed = afterwards.enter_context(sandbox.guarding())
        output = process_output()
        code = _run(wrapped, environment, end_with, output, echo)
    text, hint = output.text().rstrip("\n"), ""
    if sandbox:
        withheld = own_environment().keys() - environment.keys()
        from reactcli.guard.sandbox import explain_failure

        hint = explain_failure(sandbox, command, text, bool(code), withheld)
    if renamed:
        hint = f"such a file decides what runs later, so only `--no-sandbox` lets a command make it. {hint}"
    if output.may_have_lost_data:
        hint += r" Text that was overwritten is not shown. If it is data, pipe it through tr '\r' '\n'."
    notes = [
        f"[no command in the sandbox may make {os.path.relpath(old)}; it is now {os.path.relpath(new)}]"
        for old, new in renamed.items()
    ]
    if code:
        notes.append(f"[exit code {code}]" if code > 0 else f"[ended by signal {-code}]")
    if notes:
        raise ToolError(with_hint("\n".join([text, *notes]).lstrip("\n"), hint.strip()))
    return with_hint(text, hint)


def _run(
    command: Sequence[str],
    environment: dict[str, str],
    end_with: Callable[[Callable[[], object]], None],
    output: CommandOutput,
    echo: Callable[[bytes], object],
) -> int:
    with _start(command, environment) as process:
        _running.add(process.pid)
        end_with(lambda: _kill(process.pid))
        try:
            _read(process, output, echo)
        finally:
            _kill(process.pid)
            _running.discard(process.pid)
    return process.returncode


def _start(command: Sequence[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment | _NO_KEYBOARD,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise ToolError(f"Cannot run {command[0]}: {getattr(error, 'strerror', error)}.") from None


def _read(process: "subprocess.Popen[bytes]", output: CommandOutput, echo: Callable[[bytes], object]) -> None:
    """Until the command ends, not until end of file: a background child may keep the pipe open."""
    assert process.stdout
    give_up = float("inf")
    diffs = DiffFilter()
    waiting = select.poll()
    waiting.register(process.stdout, select.POLLIN)
    while time.monotonic() < give_up:
        if waiting.poll(50):
            if not (data := os.read(process.stdout.fileno(), 1 << 16)):
                break
            output.add(diffs.feed(data))
            echo(data)
        if process.poll() is not None:
            give_up = min(give_up, time.monotonic() + _LINGER)
    output.add(diffs.finish())
    output.finish()
    process.wait()


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


@atexit.register
def _kill_all() -> None:
    for group in list(_running):
        _kill(group)
