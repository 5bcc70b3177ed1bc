"""The `shell` tool. By default a command needs approval unless it runs in the sandbox."""

from reactcli.core.messages import Json
from reactcli.guard.subjects import CommandLine
from reactcli.spec.config import ExecutableToolConfig
from reactcli.tools.actions import action
from reactcli.tools.builtin import BuiltinContext


class Shell:
    subject_type = CommandLine

    def __init__(self, context: BuiltinContext[ExecutableToolConfig]) -> None:
        self._environment = context.environment
        self._sandbox = context.sandbox
        self.shell_needs_approval = self._sandbox is None

    def subject(self, arguments: Json) -> CommandLine:
        return CommandLine(arguments["command"])

    @action(read_only=False)
    def shell(self, command: str) -> str:
        """Run a shell command and give its output.

        Each command starts in the working folder, and has no keyboard.
        """
        from reactcli.tools.process import build_shell_command, run_process

        return run_process(build_shell_command(command), self._environment, self._sandbox)

    def shell_preview(self, arguments: Json) -> str:
        return str(arguments["command"])
