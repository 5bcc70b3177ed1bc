"""The `shell` tool. By default a command needs approval unless it runs in the sandbox."""

from reactcli.core.messages import Json
from reactcli.guard.subjects import CommandLine
from reactcli.spec.format import JobKeys
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies


class Shell:
    subject_type = CommandLine

    def __init__(self, context: Supplies[JobKeys]) -> None:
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
        from reactcli.tools.process import in_shell, run_process

        return run_process(in_shell(command), self._environment, self._sandbox)

    def shell_preview(self, arguments: Json) -> str:
        return str(arguments["command"])
