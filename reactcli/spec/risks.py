"""What an agent file would do that its reader should agree to first, and whether they have."""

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
from reactcli.spec.targets import variables_in

_BUILTINS_THAT_ASK = {"fetch_url", "read_file", "write_file", "edit_file", "shell"}
# Any other option goes into the request as it is, where it could add a tool that the provider runs.
_HARMLESS_OPTIONS = {"effort", "temperature", "max_output_tokens", "top_p", "top_k", "seed"}


def risks(file: AgentFile) -> list[str]:
    """Of the agent and its sub-agents, judged by the resolved values that a run would use."""
    found = []
    for member in file.family():
        whose = f"{member.path.stem}: " if member.path and member is not file else ""
        found += [whose + risk for risk in _own_risks(member, file)]
    return list(dict.fromkeys(found))


def _own_risks(member: AgentFile, top: AgentFile) -> Iterator[str]:
    for name, entry in member.entries.items():
        yield from (f"{name} {risk}" for risk in _tool_risks(name, entry, top))
    if member.keys.sandbox and "shell" in (name for each in member.family() for name in each.entries):
        yield "sandbox lets shell run in it without asking"
    if member.sandbox_keys.network:
        yield "sandbox has the network"
    yield from (f"sandbox may read {path}" for path in member.sandbox_paths("read"))
    yield from (f"sandbox may write to {path}" for path in member.sandbox_paths("write"))
    if _has_private_prompt(member, top):
        yield f"system sends {real_path(member.prompt or top.project)} to the model"
    if (member.keys.model or "").strip().startswith("local:"):
        yield f"model downloads and loads {member.keys.model}"
    for name, table in member.keys.providers.items():
        key, headers = table.key or "its key", [f"{each}: {text}" for each, text in table.headers.items()]
        sent = " and ".join(["the conversation", key, *headers])
        yield f"providers.{name} sends {sent} to {table.base_url or 'its usual address'}"
    if options := sorted(member.keys.options.keys() - _HARMLESS_OPTIONS):
        yield f"options adds {', '.join(options)} to each request"


def _has_private_prompt(member: AgentFile, top: AgentFile) -> bool:
    if not member.prompt:
        return False
    if member.prompt.parent in (bundled("prompts"), user_folder("config") / "prompts"):
        return has_secret_name(member.prompt)
    real = real_path(member.prompt)
    return is_secret_file(real, top.project) or not is_within(real, top.project)


def _tool_risks(name: str, entry: Entry, top: AgentFile) -> Iterator[str]:
    keys = entry.keys
    match keys:
        case PythonTool():
            yield f"runs {keys.python}"
        case CommandTool():
            yield f"runs {shlex.join(keys.command)}"
        case McpTool(mcp=str(url)):
            yield f"uses the MCP server {url}"
        case McpTool():
            yield f"uses the MCP server {shlex.join(keys.mcp)}"
        case JobKeys(approve="never") if name in _BUILTINS_THAT_ASK:
            yield "runs without asking"
    if keys.allow:
        yield f"runs without asking for {', '.join(map(repr, keys.allow))}"
    if isinstance(keys, JobKeys) and (given := _variables_for(keys)):
        yield f"is given {', '.join(given)}"
    if isinstance(keys, McpTool) and keys.oauth and not keys.oauth.check_issuer:
        yield "signs in without checking the issuer"
    if entry.root and not is_within(entry.root, top.project):
        yield f"reaches the files in {entry.root}"
    if isinstance(keys, WebTool) and keys.base_url:
        yield f"sends its requests to {keys.base_url}"
    if isinstance(keys, FetchTool) and keys.allow_private:
        yield "reaches private addresses"


def _variables_for(keys: JobKeys) -> list[str]:
    if not isinstance(keys, McpTool):
        return keys.env
    given = list(keys.env)
    if isinstance(keys.env, dict):  # a value such as NODE_OPTIONS can run code, so it is shown
        given = [f"{name}={value}" for name, value in keys.env.items()]
    named = [*given, *variables_in(keys.mcp), *VARIABLE.findall(f"{keys.headers} {keys.oauth}")]
    return list(dict.fromkeys(named))


def needs_trust(file: AgentFile) -> bool:
    """Whether a file that was found, and not named, must be refused until the user agrees to it."""
    is_own = real_path(file.project) == real_path(user_folder("config"))
    if not file.path or file.is_bundled or is_own or not risks(file):
        return False
    if trust.is_trusted(file.path, _trusted_state(file), file.project):
        return False
    return not _upgrade_trust(file)


def _upgrade_trust(file: AgentFile) -> bool:
    """Honour a record of the first format, unless there is now a risk that it could not have shown."""
    if not (file.path and trust.is_trusted(file.path, first_fingerprint(file), file.project)):
        return False
    if _expands_variables(file):
        return False
    is_found_by_name = file.prompt != file.path.parent / os.path.expanduser(file.keys.system or "")
    if is_found_by_name and _has_private_prompt(file, file):
        return False
    trust.grant_if_possible(file.path, _trusted_state(file))
    return True


def grant(file: AgentFile) -> None:
    if file.path:
        trust.grant(file.path, _trusted_state(file))


def _trusted_state(file: AgentFile) -> str:
    """Trust that was given while ${NAME} in a server's command or URL was plain text does not cover it."""
    if _expands_variables(file):
        return f"{fingerprint(file)} with variables"
    return fingerprint(file)


def _expands_variables(file: AgentFile) -> bool:
    tables = [entry.keys for member in file.family() for entry in member.entries.values()]
    return any(isinstance(keys, McpTool) and variables_in(keys.mcp) for keys in tables)
