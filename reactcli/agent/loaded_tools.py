"""The tools of an agent and of its sub-agents, loaded once for any number of conversations."""

from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from reactcli.core.errors import UsageError
from reactcli.guard.approvals import ApprovalPolicy
from reactcli.guard.file_versions import FileVersions
from reactcli.guard.paths import real_path
from reactcli.guard.protected_paths import ProtectedPaths
from reactcli.guard.rules import Rules
from reactcli.spec.agentfile import AgentFile
from reactcli.spec.context import AgentContext
from reactcli.spec.fingerprint import find_referenced_files
from reactcli.spec.project_context import ProjectContext
from reactcli.spec.spec import AgentSpec
from reactcli.tools.approval import ApprovalGate
from reactcli.tools.registry import Registry
from reactcli.tools.rule_validation import check_rule
from reactcli.tools.toolbox import Toolbox
from reactcli.tools.workers import Worker

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox
    from reactcli.tools.sources.mcp.server import Server

REFRESH_SECONDS = 3


class LoadedTools:
    """A sub-agent's has its `caller`'s briefing, and its sandbox unless it has one of its own."""

    def __init__(
        self, spec: AgentSpec, context: AgentContext, cleanup: ExitStack, caller: "LoadedTools | None" = None
    ) -> None:
        self._context = context
        self._caches: bool = caller._caches if caller else spec.save or spec.caches_documents
        self._controls: ProtectedPaths = (
            caller._controls if caller else ProtectedPaths(find_referenced_files(spec.file))
        )
        self.project_context: ProjectContext = caller.project_context if caller else _briefing(spec, context)
        self.sandbox: Sandbox | None = caller.sandbox if caller else None
        if spec.sandbox:
            self.sandbox = _sandbox(spec.file, self._controls, self.sandbox)
            cleanup.callback(self.sandbox.close)
        skills = self.project_context.skills if spec.works_on_files else {}
        self._registry = Registry(spec, context, cleanup, self._controls, self.sandbox, skills, self._caches)
        self.sub_agents = {
            name: LoadedTools(own, context, cleanup, self) for name, own in spec.sub_agents.items()
        }

    @property
    def unavailable(self) -> dict[str, str]:
        """The tools that are not offered, each with the reason. A sub-agent's are named as "agent/tool"."""
        found = dict(self._registry.unavailable)
        for agent, inner in self.sub_agents.items():
            found |= {f"{agent}/{tool}": reason for tool, reason in inner.unavailable.items()}
        return found

    def toolbox(self, approvals: ApprovalPolicy, callers_files: FileVersions | None = None) -> Toolbox:
        """The tools with fresh state, for one conversation. Sub-agents' approvals go to the same person."""
        worker, rules = Worker(), Rules(approvals.allow, approvals.deny)
        file_versions = FileVersions(callers_files)
        tools = self._registry.tools(worker, rules, file_versions)
        inner = {
            name: assembly.toolbox(approvals, file_versions) for name, assembly in self.sub_agents.items()
        }
        gate, secrets = ApprovalGate(rules, approvals), self._context.environment.secrets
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
        for assembly, own in zip(self._family(), toolbox.walk(), strict=True):
            if assembly.servers:
                own.renew("mcp", assembly._registry.server_tools(own.gate.rules))

    def _family(self) -> Iterator["LoadedTools"]:
        yield self
        for inner in self.sub_agents.values():
            yield from inner._family()

    def check_flags(self, spec: AgentSpec, toolbox: Toolbox) -> None:
        tools = [tool for each in toolbox.walk() for tool in each.tools.values()]
        for flag, rules in (("--allow", spec.allow_rules), ("--deny", spec.deny_rules)):
            for rule in rules:
                try:
                    check_rule(rule, tools, self.unavailable)
                except UsageError as error:
                    raise UsageError(f"{flag} {rule} {error}") from None


def _sandbox(file: AgentFile, controls: ProtectedPaths, outer: "Sandbox | None") -> "Sandbox":
    """A sub-agent's own can only be narrower than its caller's."""
    from reactcli.guard.sandbox import Sandbox, SandboxOptions

    settings = SandboxOptions(
        network=file.sandbox_config.network,
        read=file.resolve_sandbox_paths("read"),
        write=file.resolve_sandbox_paths("write"),
        hide=file.resolve_sandbox_paths("hide"),
        agent_directories=[real_path(each.project) for each in file.walk() if not each.is_bundled],
    )
    if outer:
        settings = replace(
            settings,
            network=settings.network and outer.options.network,
            read=list(filter(outer.allows_read, settings.read)),
            write=list(filter(outer.allows_write, settings.write)),
            hide=[*settings.hide, *outer.options.hide],
        )
    return Sandbox(controls, settings)


def _briefing(spec: AgentSpec, context: AgentContext) -> ProjectContext:
    if spec.no_context or not any(each.works_on_files for each in spec.walk()):
        return ProjectContext()
    return ProjectContext.find(context)
