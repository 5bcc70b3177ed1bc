"""The `shell` tool, and the two tools that come with it for its background processes."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from reactcli.core.messages import Json
from reactcli.guard.rules import UNSANDBOXED, Restriction
from reactcli.guard.subjects import CommandLine
from reactcli.spec.config import ExecutableToolConfig
from reactcli.tools.actions import action
from reactcli.tools.builtin import BuiltinContext
from reactcli.tools.execution import current_execution, process_output
from reactcli.tools.function_tool import FunctionTool
from reactcli.tools.output import append_hint
from reactcli.tools.tool import Tool, build_text_interface
from reactcli.tools.workspace import Workspace

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox

OUTPUT_WAIT_SECONDS = 2.0  # how long shell_output waits if there is nothing new

_LEFT_RUNNING_HINT = "what it left running was ended. To keep a server running, use background=true."


class Shell:
    subject_type = CommandLine

    def __init__(self, context: BuiltinContext[ExecutableToolConfig]) -> None:
        self._environment = context.environment
        self._workspace = context.workspace
        self._get_sandbox = context.get_sandbox

    def subject(self, arguments: Json) -> CommandLine:
        return CommandLine(arguments["command"])

    @action(approve="ask", read_only=False)
    def shell(
        self, command: str, timeout: float | None = None, background: bool = False, unsandboxed: bool = False
    ) -> str:
        """Run a shell command and give its output.

        Each command starts in the working folder, and has no keyboard. `timeout` is in seconds. `background`
        keeps a server running. `unsandboxed` asks the user to let it run outside the sandbox.
        """
        from reactcli.tools.process import build_shell_command, run_process

        sandbox = None if unsandboxed else current_execution().sandbox
        variables = self._environment.build(is_sandboxed=sandbox is not None)
        if not background:
            return run_process(
                build_shell_command(command), variables, sandbox, leftover_hint=_LEFT_RUNNING_HINT
            )
        id = self._workspace.processes.start(command, variables, sandbox)
        return append_hint(
            f"Started background process {id}. shell_output reads its output, and shell_stop ends it.",
            "`timeout` does not apply to it." if timeout else "",
        )

    def shell_timeout(self, arguments: Json) -> float | None:
        timeout: float | None = arguments["timeout"]
        return timeout if timeout and timeout > 0 else None

    def shell_restriction(self, arguments: Json, sandbox: "Sandbox | None") -> Restriction | None:
        if sandbox and arguments["unsandboxed"]:
            return Restriction("It runs outside the sandbox.", UNSANDBOXED)
        return None

    def shell_preview(self, arguments: Json) -> str:
        labels = []
        if arguments["unsandboxed"] and self._get_sandbox():
            labels.append("[outside the sandbox]")
        if arguments["background"]:
            labels.append("[in the background]")
        return " ".join([*labels, arguments["command"]])


def build_background_tools(workspace: Workspace) -> list[Tool]:
    """Return `shell_output` and `shell_stop`. They need no approval, since `shell` has had it."""
    shell = _BackgroundShell(workspace)

    def build(name: str, description: str, function: Callable[[str], str], side_effects: bool) -> Tool:
        spec, validate = build_text_interface(name, description, "id")
        return FunctionTool(
            spec,
            validate,
            lambda arguments: function(arguments["id"].strip()),
            kind="built-in",
            read_only=True,
            side_effects=side_effects,
            requires_tool="shell",
            polled=True,
        )

    return [
        build("shell_output", "Get a background command's new output and state.", shell.read, False),
        build("shell_stop", "End a background command.", shell.stop, True),
    ]


class _BackgroundShell:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def read(self, id: str) -> str:
        process = self._workspace.processes.find(id)
        give_up_at = time.monotonic() + OUTPUT_WAIT_SECONDS
        while not process.output.has_line and time.monotonic() < give_up_at:
            if process.finished.wait(0.05):
                break
        return self._report(id)

    def stop(self, id: str) -> str:
        self._workspace.processes.find(id).stop()
        return self._report(id)

    def _report(self, id: str) -> str:
        process = self._workspace.processes.find(id)
        is_finished = process.finished.is_set()
        data, dropped_bytes = process.output.take(is_complete=is_finished)
        output = process_output()
        output.add(data)
        output.finish()
        text = output.text().rstrip("\n") or "(no new output)"
        state = process.state if is_finished else "running"
        hint = ""
        if dropped_bytes:
            hint = f"it printed too much, and the {dropped_bytes:,} bytes before this output were dropped."
        return append_hint(f"{text}\n[process {id}: {state}]", hint)
