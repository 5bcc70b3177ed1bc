"""The tools of an agent and of its sub-agents, loaded once for any number of conversations."""

from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from reactcli.core.errors import UsageError
from reactcli.guard.approvals import Approvals
from reactcli.guard.controls import Controls
from reactcli.guard.file_versions import FileVersions
from reactcli.guard.paths import real_path
from reactcli.guard.rules import Rules
from reactcli.spec.agentfile import AgentFile
from reactcli.spec.briefing import Briefing
from reactcli.spec.context import Context
from reactcli.spec.fingerprint import named_files
from reactcli.spec.spec import AgentSpec
from reactcli.tools.gate import Gate
from reactcli.tools.registry import Registry
from reactcli.tools.ruling import check_rule
from reactcli.tools.toolbox import Toolbox
from reactcli.tools.workers import Worker

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox
    from reactcli.tools.sources.mcp.server import Server

REFRESH_SECONDS = 3


class Assembly:
    """A sub-agent's has its `caller`'s briefing, and its sandbox unless it has one of its own."""

    def __init__(
        self, spec: AgentSpec, context: Context, cleanup: ExitStack, caller: "Assembly | None" = None
    ) -> None:
        self._context = context
        self._caches: bool = caller._caches if caller else spec.save or spec.caches_documents
        self._controls: Controls = caller._controls if caller else Controls(named_files(spec.file))
        self.briefing: Briefing = caller.briefing if caller else _briefing(spec, context)
        self.sandbox: Sandbox | None = caller.sandbox if caller else None
        if spec.sandbox:
            self.sandbox = _sandbox(spec.file, self._controls, self.sandbox)
            cleanup.callback(self.sandbox.close)
        skills = self.briefing.skills if spec.works_on_files else {}
        self._registry = Registry(spec, context, cleanup, self._controls, self.sandbox, skills, self._caches)
        self.inner = {name: Assembly(own, context, cleanup, self) for name, own in spec.sub_agents.items()}

    @property
    def unavailable(self) -> dict[str, str]:
        """The tools that are not offered, each with the reason. A sub-agent's are named as "agent/tool"."""
        found = dict(self._registry.unavailable)
        for agent, inner in self.inner.items():
            found |= {f"{agent}/{tool}": reason for tool, reason in inner.unavailable.items()}
        return found

    def toolbox(self, approvals: Approvals, callers_files: FileVersions | None = None) -> Toolbox:
        """The tools with fresh state, for one conversation. Sub-agents' approvals go to the same person."""
        worker, rules = Worker(), Rules(approvals.allow, approvals.deny)
        file_versions = FileVersions(callers_files)
        tools = self._registry.tools(worker, rules, file_versions)
        inner = {name: assembly.toolbox(approvals, file_versions) for name, assembly in self.inner.items()}
        gate, secrets = Gate(rules, approvals), self._context.settings.secrets
        toolbox = Toolbox(tools, self._registry.flow(tools), gate, secrets, worker, inner, file_versions)
        if self.servers:
            toolbox.refresh = partial(self.refresh, toolbox, is_for_question=False)
        return toolbox

    @property
    def servers(self) -> dict[str, "Server"]:
        """This agent's own MCP servers."""
        return self._registry.servers

    def refresh(self, toolbox: Toolbox, is_for_question: bool = True) -> None:
        """Take on the servers' changes. A slow one's have to wait for the next question."""
        servers = [server for assembly in self._family() for server in assembly.servers.values()]
        asked = list(filter(None, (server.refresh(is_for_question) for server in servers)))
        if not (asked or is_for_question):
            return
        wait(asked, REFRESH_SECONDS)
        for assembly, own in zip(self._family(), toolbox.family(), strict=True):
            if assembly.servers:
                own.renew("mcp", assembly._registry.server_tools(own.gate.rules))

    def _family(self) -> Iterator["Assembly"]:
        yield self
        for inner in self.inner.values():
            yield from inner._family()

    def check_flags(self, spec: AgentSpec, toolbox: Toolbox) -> None:
        tools = [tool for each in toolbox.family() for tool in each.tools.values()]
        for flag, rules in (("--allow", spec.allow_rules), ("--deny", spec.deny_rules)):
            for rule in rules:
                try:
                    check_rule(rule, tools, self.unavailable)
                except UsageError as error:
                    raise UsageError(f"{flag} {rule} {error}") from None


def _sandbox(file: AgentFile, controls: Controls, outer: "Sandbox | None") -> "Sandbox":
    """A sub-agent's own can only be narrower than its caller's."""
    from reactcli.guard.sandbox import Sandbox, SandboxSettings

    settings = SandboxSettings(
        network=file.sandbox_keys.network,
        read=file.sandbox_paths("read"),
        write=file.sandbox_paths("write"),
        hide=file.sandbox_paths("hide"),
        agent_directories=[real_path(each.project) for each in file.family() if not each.is_bundled],
    )
    if outer:
        settings = replace(
            settings,
            network=settings.network and outer.settings.network,
            read=list(filter(outer.lets_read, settings.read)),
            write=list(filter(outer.lets_write, settings.write)),
            hide=[*settings.hide, *outer.settings.hide],
        )
    return Sandbox(controls, settings)


def _briefing(spec: AgentSpec, context: Context) -> Briefing:
    if spec.no_context or not any(each.works_on_files for each in spec.family()):
        return Briefing()
    return Briefing.find(context)
