"""A shell command, with approval."""

from reactcli.core.messages import Json
from reactcli.spec.format import JobKeys
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies


class Shell:
    def __init__(self, supplies: Supplies[JobKeys]) -> None:
        self._environment = supplies.environment

    @action(approve="ask")
    def shell(self, command: str) -> str:
        """Run a shell command and give its output."""
        from reactcli.tools.process import run_process

        return run_process(["/bin/sh", "-c", command], self._environment)

    def shell_preview(self, arguments: Json) -> str:
        return str(arguments["command"])
