"""Lists what an agent file would do that needs the user's consent, and checks whether the user trusts it."""

import os
import shlex
from collections.abc import Iterator

from reactcli.core.files import bundled, user_folder
from reactcli.guard.paths import is_within, real_path
from reactcli.guard.secrets import has_secret_name, is_secret_file
from reactcli.models.catalog import VARIABLE
from reactcli.spec import trust
from reactcli.spec.agentfile import AgentFile, Entry
from reactcli.spec.fingerprint import fingerprint, first_fingerprint
from reactcli.spec.format import CommandTool, FetchTool, JobKeys, McpTool, PythonTool, WebTool
from reactcli.spec.targets import find_variables

_BUILTINS_NEEDING_APPROVAL = {"fetch_url", "read_file", "write_file", "edit_file", "shell"}
# Any other option is copied into the request unchanged, where it could add a tool that the provider runs.
_HARMLESS_OPTIONS = {"effort", "temperature", "max_output_tokens", "top_p", "top_k", "seed"}


def risks(file: AgentFile) -> list[str]:
    """Return a line for each risk of an agent and its sub-agents, based on the resolved values."""
    lines = []
    for agent in file.family():
        prefix = f"{agent.path.stem}: " if agent.path and agent is not file else ""
        lines += [prefix + risk for risk in _find_agent_risks(agent, file)]
    return list(dict.fromkeys(lines))


def _find_agent_risks(agent: AgentFile, root_agent: AgentFile) -> Iterator[str]:
    """Yield the risks of one agent. Paths are compared with the project of `root_agent`."""
    for name, entry in agent.entries.items():
        for risk in _find_tool_risks(name, entry, root_agent):
            yield f"{name} {risk}"
    if agent.keys.sandbox and any("shell" in file.entries for file in agent.family()):
        yield "sandbox lets shell run in it without asking"
    if agent.sandbox_keys.network:
        yield "sandbox has network access"
    for path in agent.sandbox_paths("read"):
        yield f"sandbox may read {path}"
    for path in agent.sandbox_paths("write"):
        yield f"sandbox may write to {path}"
    if _has_private_prompt(agent, root_agent):
        yield f"system sends {real_path(agent.prompt or root_agent.project)} to the model"
    if (agent.keys.model or "").strip().startswith("local:"):
        yield f"model downloads and loads {agent.keys.model}"
    for name, provider in agent.keys.providers.items():
        headers = [f"{header}: {value}" for header, value in provider.headers.items()]
        sent = " and ".join(["the conversation", provider.key or "its API key", *headers])
        yield f"providers.{name} sends {sent} to {provider.base_url or 'its default URL'}"
    if options := sorted(agent.keys.options.keys() - _HARMLESS_OPTIONS):
        yield f"options adds {', '.join(options)} to each request"


def _has_private_prompt(agent: AgentFile, root_agent: AgentFile) -> bool:
    """Return whether the system prompt is a secret file, or lies outside the project and the usual places."""
    if not agent.prompt:
        return False
    if agent.prompt.parent in (bundled("prompts"), user_folder("config") / "prompts"):
        return has_secret_name(agent.prompt)
    target = real_path(agent.prompt)
    return is_secret_file(target, root_agent.project) or not is_within(target, root_agent.project)


def _find_tool_risks(name: str, entry: Entry, root_agent: AgentFile) -> Iterator[str]:
    config = entry.keys
    match config:
        case PythonTool():
            yield f"runs {config.python}"
        case CommandTool():
            yield f"runs {shlex.join(config.command)}"
        case McpTool(mcp=str(url)):
            yield f"uses the MCP server {url}"
        case McpTool():
            yield f"uses the MCP server {shlex.join(config.mcp)}"
        case JobKeys(approve="never") if name in _BUILTINS_NEEDING_APPROVAL:
            yield "runs without asking"
    if config.allow:
        yield f"runs without asking for {', '.join(map(repr, config.allow))}"
    if isinstance(config, JobKeys) and (variables := _list_tool_variables(config)):
        yield f"is given {', '.join(variables)}"
    if isinstance(config, McpTool) and config.oauth and not config.oauth.check_issuer:
        yield "signs in without checking the issuer"
    if entry.root and not is_within(entry.root, root_agent.project):
        yield f"can access the files in {entry.root}"
    if isinstance(config, WebTool) and config.base_url:
        yield f"sends its requests to {config.base_url}"
    if isinstance(config, FetchTool) and config.allow_private:
        yield "can access private addresses"


def _list_tool_variables(config: JobKeys) -> list[str]:
    """Return the environment variables that a tool receives, in the form shown to the user."""
    if not isinstance(config, McpTool):
        return config.env
    variables = list(config.env)
    if isinstance(config.env, dict):  # values are shown too, since one such as NODE_OPTIONS can run code
        variables = [f"{name}={value}" for name, value in config.env.items()]
    variables += find_variables(config.mcp)
    variables += VARIABLE.findall(f"{config.headers} {config.oauth}")
    return list(dict.fromkeys(variables))


def needs_trust(file: AgentFile) -> bool:
    """Return whether the user must trust this file before it is used, unless they give its path."""
    is_user_file = real_path(file.project) == real_path(user_folder("config"))
    if not file.path or file.is_bundled or is_user_file or not risks(file):
        return False
    if trust.is_trusted(file.path, _compute_trust_fingerprint(file), file.project):
        return False
    return not _upgrade_legacy_trust(file)


def _upgrade_legacy_trust(file: AgentFile) -> bool:
    """Convert a trust record of the first format to the current one, and return whether that was done.

    The old record is not accepted if the file has a risk that the user could not have been shown then.
    """
    if not (file.path and trust.is_trusted(file.path, first_fingerprint(file), file.project)):
        return False
    if _has_mcp_variables(file):
        return False
    is_found_by_name = file.prompt != file.path.parent / os.path.expanduser(file.keys.system or "")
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
        return f"{fingerprint(file)} with variables"
    return fingerprint(file)


def _has_mcp_variables(file: AgentFile) -> bool:
    """Return whether any MCP server of the agent or its sub-agents has ${NAME} in its command or URL."""
    configs = [entry.keys for agent in file.family() for entry in agent.entries.values()]
    return any(isinstance(config, McpTool) and find_variables(config.mcp) for config in configs)
