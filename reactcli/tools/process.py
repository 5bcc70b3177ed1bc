"""Runs a tool's child process, detached from the terminal and with bounded output, and always kills it."""

import atexit
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from reactcli.core.env_overrides import get_original_environ
from reactcli.core.errors import ToolError
from reactcli.core.programs import find_program
from reactcli.guard.secrets import DiffFilter
from reactcli.tools.execution import custom_stop, process_output
from reactcli.tools.output import CommandOutput, append_hint

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox

_NON_INTERACTIVE_VARIABLES = {
    **dict.fromkeys(["PAGER", "GIT_PAGER", "MANPAGER"], "cat"),
    **dict.fromkeys(["EDITOR", "VISUAL", "GIT_EDITOR"], "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}
_LINGER_SECONDS = 0.2  # How long background children may keep writing after the command exits.

_running_groups: set[int] = set()  # The ids of the process groups to kill at exit.


class CommandError(ToolError):
    """A command ran and failed."""

    def __init__(self, message: str, exit_code: int, output: str) -> None:
        super().__init__(message)
        self.exit_code = exit_code  # negative if a signal ended it
        self.output = output  # the message without the line about the exit code


def build_shell_command(line: str) -> list[str]:
    """Return the argument list that runs `line` in bash, or in /bin/sh if there is no bash."""
    return [find_program("bash") or "/bin/sh", "-c", line]


def run_process(
    command: Sequence[str],
    environment: dict[str, str],
    sandbox: "Sandbox | None" = None,
    echo: Callable[[bytes], object] | None = None,
    stdin: bytes | None = None,
    leftover_hint: str = "",
) -> str:
    """Run a command and return its stdout and stderr, interleaved. Raise ToolError if it fails.

    `echo` is called with each chunk of raw output as it arrives. `leftover_hint` is added to the result if
    the command left a process running, which is killed.
    """
    with custom_stop() as on_stop, ExitStack() as cleanup:
        renamed_files: dict[Path, Path] = {}
        wrapped_command = command
        leftover_marker = None
        if sandbox:
            if leftover_hint:
                wrapped_command, leftover_marker = sandbox.detect_leftovers(command)
            wrapped_command = sandbox.wrap(wrapped_command)
            renamed_files = cleanup.enter_context(sandbox.guard_command())
        stdin_file = None
        if stdin is not None:  # a file, so that a command that reads nothing cannot block the writer
            stdin_file = cleanup.enter_context(tempfile.TemporaryFile())
            stdin_file.write(stdin)
            stdin_file.seek(0)
        output = process_output()
        exit_code, has_leftovers = _run(wrapped_command, environment, stdin_file, on_stop, output, echo)
    if leftover_marker:
        has_leftovers = os.path.isfile(leftover_marker)
        with suppress(OSError):
            leftover_marker.unlink()
    text = output.text().rstrip("\n")
    hint = ""
    if sandbox:
        withheld_variables = get_original_environ().keys() - environment.keys()
        from reactcli.guard.sandbox import explain_failure

        hint = explain_failure(sandbox, command, text, bool(exit_code), withheld_variables)
    if renamed_files:
        hint = f"such a file decides what runs later, so it takes `unsandboxed` or `--no-sandbox`. {hint}"
    if has_leftovers and leftover_hint:
        hint = f"{leftover_hint} {hint}"
    if output.may_have_lost_data:
        hint += r" Text that was overwritten is not shown. If it is data, pipe it through tr '\r' '\n'."
    notes = [
        f"[no command in the sandbox may make {os.path.relpath(old)}; it is now {os.path.relpath(new)}]"
        for old, new in renamed_files.items()
    ]
    printed = append_hint("\n".join([text, *notes]).strip("\n"), hint.strip())
    if exit_code:
        notes.append(f"[{describe_exit(exit_code)}]")
    if notes:
        message = append_hint("\n".join([text, *notes]).lstrip("\n"), hint.strip())
        raise CommandError(message, exit_code, printed)
    return append_hint(text, hint.strip())


def describe_exit(exit_code: int) -> str:
    return f"exit code {exit_code}" if exit_code >= 0 else f"ended by signal {-exit_code}"


def _run(
    command: Sequence[str],
    environment: dict[str, str],
    stdin: IO[bytes] | None,
    on_stop: Callable[[Callable[[], object]], None],
    output: CommandOutput,
    echo: Callable[[bytes], object] | None,
) -> tuple[int, bool]:
    """Run the command and kill what is left of its group. Return its exit code, and whether any was left."""
    with start_process(command, environment, stdin) as process:
        _running_groups.add(process.pid)
        on_stop(lambda: _kill_group(process.pid))
        try:
            _read_output(process, output, echo)
            has_leftovers = _has_running_member(process.pid)
        finally:
            _kill_group(process.pid)
            _running_groups.discard(process.pid)
    return process.returncode, has_leftovers


def _has_running_member(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    import psutil

    for process in psutil.process_iter():  # the signal also reaches zombies, which do not count
        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def start_process(
    command: Sequence[str], environment: dict[str, str], stdin: IO[bytes] | None = None
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            command,
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment | _NON_INTERACTIVE_VARIABLES,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise ToolError(f"Cannot run {command[0]}: {getattr(error, 'strerror', error)}.") from None


def _read_output(
    process: "subprocess.Popen[bytes]", output: CommandOutput, echo: Callable[[bytes], object] | None
) -> None:
    """Read until the command exits. End of file may never come, if a background child keeps the pipe open."""
    assert process.stdout
    deadline = float("inf")
    diff_filter = DiffFilter()
    poller = select.poll()
    poller.register(process.stdout, select.POLLIN)
    while time.monotonic() < deadline:
        if poller.poll(50):
            data = os.read(process.stdout.fileno(), 1 << 16)
            if not data:
                break
            output.add(diff_filter.feed(data))
            if echo is not None:
                echo(data)
        if process.poll() is not None:
            deadline = min(deadline, time.monotonic() + _LINGER_SECONDS)
    output.add(diff_filter.finish())
    output.finish()
    while process.returncode is None:  # A wait without a timeout could miss a Ctrl-C.
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


@atexit.register
def _kill_all_groups() -> None:
    for group in list(_running_groups):
        _kill_group(group)
