"""The settings and tools that a command works with, once their files are found and trusted."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError, Warn, ignore, suggest
from reactcli.core.messages import Call
from reactcli.guard.approvals import Approvals, Verdict
from reactcli.spec import risks
from reactcli.spec.registry import Registry
from reactcli.spec.settings import Settings
from reactcli.spec.toolsfile import ToolsFile, find_tools_file, read_tools_file
from reactcli.tools.jobs import Worker
from reactcli.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Person:
    """How to reach whoever runs the command. By default there is nobody to ask."""

    warn: Warn = ignore
    confirm: Callable[[str], bool] = lambda question: False
    approve: Callable[[Call, str], Verdict | None] = lambda call, preview: None


@dataclass(frozen=True)
class ToolsChoice:
    path: Path | None = None  # None is the first tools.toml found
    is_named: bool = False  # by the user, which is consent
    no_tools: bool = False


def open_tools_file(choice: ToolsChoice, person: Person) -> ToolsFile:
    path = choice.path or find_tools_file()
    file = read_tools_file(path, person.warn)
    if choice.no_tools:  # its model, prompt and prices still count
        file = ToolsFile(
            file.path, file.text, {k: v for k, v in file.data.items() if k not in ("tools", "flow")}
        )
    if not choice.is_named and risks.needs_trust(file):
        found = risks.risks(file)
        listed = "".join(f"\n  {risk}" for risk in found)
        if choice.no_tools or not person.confirm(f"{path} is new or has changed. In it:{listed}\nTrust it?"):
            more = f", and {len(found) - 1} more" if len(found) > 1 else ""
            raise UsageError(
                f"{path} is new or has changed, and is not trusted ({found[0]}{more}).\n"
                "Read it, then run `reactcli trust` in its folder, or name it with --tools."
            )
        risks.grant(file)
    return file


class Workspace:
    def __init__(
        self,
        file: ToolsFile,
        settings: Settings,
        person: Person,
        yes: bool = False,
        allow: Collection[str] = (),
    ) -> None:
        self.file, self.settings = file, settings
        self.registry = Registry(file, settings)
        self._person = person
        self._approvals = Approvals(yes, allow, person.approve)
        self._unchecked = set(allow)

    def toolbox(self) -> Toolbox:
        """For one conversation."""
        worker = Worker()
        tools = self.registry.tools(worker)
        toolbox = Toolbox(tools, self.registry.flow(tools), self._approvals, self.settings.secrets, worker)
        unknown, self._unchecked = self._unchecked - toolbox.tools.keys(), set()
        for name in unknown:
            self._person.warn(f"--allow {name} names no tool. {suggest(name, toolbox.tools)}")
        return toolbox

    def close(self) -> None:
        self.registry.close()
