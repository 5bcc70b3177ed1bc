"""Lists what an agent file would do that needs the user's consent, and checks whether the user trusts it."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from reactcli.core.files import get_bundled_path, get_user_directory
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import has_secret_name, is_secret_file
from reactcli.models.catalog import ENV_REFERENCE
from reactcli.spec import trust
from reactcli.spec.agentfile import AgentFile, ToolEntry
from reactcli.spec.config import (
    CommandToolConfig,
    ExecutableToolConfig,
    FetchToolConfig,
    McpToolConfig,
    PythonToolConfig,
    WebToolConfig,
)
from reactcli.spec.fingerprint import compute_fingerprint, compute_legacy_fingerprint
from reactcli.spec.hook_config import HookConfig
from reactcli.spec.mcp_targets import find_variables

_BUILTINS_NEEDING_APPROVAL = {"fetch_url", "read_file", "write_file", "edit_file", "shell"}
# Any other option is copied into the request unchanged, where it could add a tool that the provider runs.
_HARMLESS_OPTIONS = {"effort", "temperature", "max_output_tokens", "top_p", "top_k", "seed"}


def find_risks(file: AgentFile) -> list[str]:
    """Return a line for each risk of an agent and its sub-agents, based on the resolved values."""
    lines = []
    for agent in file.walk():
        prefix = f"{agent.path.stem}: " if agent.path and agent is not file else ""
        lines += [prefix + risk for risk in _find_agent_risks(agent, file)]
    return list(dict.fromkeys(lines))


def _find_agent_risks(agent: AgentFile, root_agent: AgentFile) -> Iterator[str]:
    """Yield the risks of one agent. Paths are compared with the project of `root_agent`."""
    for name, entry in agent.entries.items():
        for risk in _find_tool_risks(name, entry, root_agent):
            yield f"{name} {risk}"
    for hook in agent.hooks:
        yield _describe_hook(hook.config)
    if agent.config.sandbox and any("shell" in file.entries for file in agent.walk()):
        yield "sandbox lets shell run in it without asking"
    if agent.config.mode == "auto":
        yield "mode lets commands and edits run in the sandbox without asking"
    if agent.sandbox_config.network:
        yield "sandbox has network access"
    for path in agent.resolve_sandbox_paths("read"):
        yield f"sandbox may read {path}"
    for path in agent.resolve_sandbox_paths("write"):
        yield f"sandbox may write to {path}"
    if _has_private_prompt(agent, root_agent):
        yield f"system sends {real_path(agent.prompt or root_agent.project)} to the model"
    if agent.schema_path and _is_private_file(agent.schema_path, root_agent):
        yield f"schema sends {real_path(agent.schema_path)} to the model"
    if (agent.config.model or "").strip().startswith("local:"):
        yield f"model downloads and loads {agent.config.model}"
    for name, provider in agent.config.providers.items():
        headers = [f"{header}: {value}" for header, value in provider.headers.items()]
        sent = " and ".join(["the conversation", provider.key or "its API key", *headers])
        yield f"providers.{name} sends {sent} to {provider.base_url or 'its default URL'}"
    if options := sorted(agent.config.options.keys() - _HARMLESS_OPTIONS):
        yield f"options adds {', '.join(options)} to each request"


def _describe_hook(config: HookConfig) -> str:
    description = f"the {config.on} hook runs {config.python or shlex.join(config.command or [])}"
    if not config.sandbox:
        description += " outside the sandbox"
    if config.env:
        description += f", and is given {', '.join(config.env)}"
    if config.on == "before_call" and config.python:
        description += ", and can approve calls"
    return description


def _has_private_prompt(agent: AgentFile, root_agent: AgentFile) -> bool:
    """Return whether the system prompt is a secret file, or lies outside the project and the usual places."""
    if not agent.prompt:
        return False
    if agent.prompt.parent in (get_bundled_path("prompts"), get_user_directory("config") / "prompts"):
        return has_secret_name(agent.prompt)
    return _is_private_file(agent.prompt, root_agent)


def _is_private_file(path: Path, root_agent: AgentFile) -> bool:
    target = real_path(path)
    return is_secret_file(target, root_agent.project) or not is_within(target, root_agent.project)


def _find_tool_risks(name: str, entry: ToolEntry, root_agent: AgentFile) -> Iterator[str]:
    config = entry.config
    match config:
        case PythonToolConfig():
            yield f"runs {config.python}"
        case CommandToolConfig():
            yield f"runs {shlex.join(config.command)}"
        case McpToolConfig(mcp=str(url)):
            yield f"uses the MCP server {url}"
        case McpToolConfig():
            yield f"uses the MCP server {shlex.join(config.mcp)}"
        case ExecutableToolConfig(approve="never") if name in _BUILTINS_NEEDING_APPROVAL:
            yield "runs without asking"
    if isinstance(config, ExecutableToolConfig) and config.side_effects is False:
        yield "runs in plan mode too"
    if config.allow:
        yield f"runs without asking for {', '.join(map(repr, config.allow))}"
    if isinstance(config, ExecutableToolConfig) and (variables := _list_tool_variables(config)):
        yield f"is given {', '.join(variables)}"
    if isinstance(config, McpToolConfig) and config.oauth and not config.oauth.check_issuer:
        yield "signs in without checking the issuer"
    if entry.root and not is_within(entry.root, root_agent.project):
        yield f"can access the files in {entry.root}"
    if isinstance(config, WebToolConfig) and config.base_url:
        yield f"sends its requests to {config.base_url}"
    if isinstance(config, FetchToolConfig) and config.allow_private:
        yield "can access private addresses"


def _list_tool_variables(config: ExecutableToolConfig) -> list[str]:
    """Return the environment variables that a tool receives, in the form shown to the user."""
    if not isinstance(config, McpToolConfig):
        return config.env
    variables = list(config.env)
    if isinstance(config.env, dict):  # values are shown too, since one such as NODE_OPTIONS can run code
        variables = [f"{name}={value}" for name, value in config.env.items()]
    variables += find_variables(config.mcp)
    variables += ENV_REFERENCE.findall(f"{config.headers} {config.oauth}")
    return list(dict.fromkeys(variables))


def needs_trust(file: AgentFile) -> bool:
    """Return whether the user must trust this file before it is used, unless they give its path."""
    is_user_file = real_path(file.project) == real_path(get_user_directory("config"))
    if not file.path or file.is_bundled or is_user_file or not find_risks(file):
        return False
    if trust.is_trusted(file.path, _compute_trust_fingerprint(file), file.project):
        return False
    return not _upgrade_legacy_trust(file)


def _upgrade_legacy_trust(file: AgentFile) -> bool:
    """Convert a trust record of the first format to the current one, and return whether that was done.

    The old record is not accepted if the file has a risk that the user could not have been shown then.
    """
    if not (file.path and trust.is_trusted(file.path, compute_legacy_fingerprint(file), file.project)):
        return False
    if _has_mcp_variables(file):
        return False
    is_found_by_name = file.prompt != file.path.parent / os.path.expanduser(file.config.system or "")
    if is_found_by_name and _has_private_prompt(file, file):
        return False
    trust.grant_if_possible(file.path, _compute_trust_fingerprint(file))
    return True


def grant(file: AgentFile) -> None:
    if file.path:
        trust.grant(file.path, _compute_trust_fingerprint(file))


def _compute_trust_fingerprint(file: AgentFile) -> str:
    """Return the value to store in the file's trust record.

    Older releases did not expand ${NAME} in an MCP server's command or URL. The suffix keeps trust that
    was granted back then from covering the expansion.
    """
    if _has_mcp_variables(file):
        return f"{compute_fingerprint(file)} with variables"
    return compute_fingerprint(file)


def _has_mcp_variables(file: AgentFile) -> bool:
    """Return whether any MCP server of the agent or its sub-agents has ${NAME} in its command or URL."""
    configs = [entry.config for agent in file.walk() for entry in agent.entries.values()]
    return any(isinstance(config, McpToolConfig) and find_variables(config.mcp) for config in configs)
