"""Makes an AgentSpec. A setting is the first of: given, kept by a conversation, in the file, the default."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from reactcli.core.decoding import read_lines_as_lf
from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import bundled, bundled_prompt
from reactcli.core.messages import Json
from reactcli.guard.paths import real_path
from reactcli.history import store
from reactcli.history.journal import last_setup
from reactcli.history.records import Setup
from reactcli.models.catalog import Vendor
from reactcli.spec import finding, risks
from reactcli.spec.access import choose_model
from reactcli.spec.agentfile import AgentFile, read_agent_file
from reactcli.spec.context import Context
from reactcli.spec.format import SharedKeys
from reactcli.spec.providers import users_vendors, with_tables
from reactcli.spec.spec import AgentSpec, is_same_vendor
from reactcli.spec.tables import first_mistake


@dataclass(frozen=True)
class FileChoice:
    """Which agent file to use."""

    path: Path | None = None  # None is no file at all
    is_named: bool = False  # by the user, which is consent
    no_tools: bool = False  # its model, prompt and prices still count
    is_whole_agent: bool = False  # its model and prompt replace those that a conversation kept

    @classmethod
    def default(cls) -> "FileChoice":
        return cls(finding.find_tools_file())

    @classmethod
    def of_agent(cls, agent: str | os.PathLike[str]) -> "FileChoice":
        """By its name, which needs trust, or by its path."""
        if isinstance(agent, str) and not finding.is_path(agent):
            return cls(finding.find_agent(agent, finding.agent_folders(Path.cwd())), is_whole_agent=True)
        return cls(Path(agent), is_named=True, is_whole_agent=True)

    def or_as_in(self, setup: Setup | None, folder: Path) -> "FileChoice":
        """The file that a conversation ran with, whose path is relative to `folder`. Else this choice."""
        if setup is None:
            return self
        if setup.tools is None:
            return replace(self, no_tools=True)
        if setup.tools == "bundled":
            return FileChoice(bundled("tools.toml"))
        if setup.tools.startswith("bundled:"):
            return FileChoice(bundled("agents") / f"{Path(setup.tools.partition(':')[2]).name}.toml")
        return FileChoice(folder / setup.tools, setup.tools_named)


def load_spec(
    given: Json,
    context: Context,
    choice: FileChoice | None = None,
    otherwise: FileChoice = FileChoice(),
    prompt: str | None = None,
) -> AgentSpec:
    """Merge and check all that an agent is built from.

    Args:
        given: Fields of the spec, from flags or keywords. None leaves one open.
        choice: The file that the user chose. Without one, a resumed conversation's, or else `otherwise`.
        prompt: The system prompt's file or name, as `--system` takes it.
    """
    given = {name: value for name, value in given.items() if value is not None}
    if "key" in given and ("resume" in given or given.get("save") is False):
        raise UsageError(
            "A key names a saved conversation of its own, so it cannot resume one or go unsaved."
        )
    earlier = last_setup(given["resume"]) if "resume" in given else None
    if earlier and earlier.job and earlier.job.get("no_context"):  # the other terms can wait for the question
        given["no_context"] = True
    if earlier and earlier.tools:
        earlier = replace(earlier, tools=store.relocated(earlier.tools, given["resume"]))
    choice = choice or otherwise.or_as_in(earlier, Path.cwd())
    file = open_agent_file(choice, context)
    fields = _from_file(file, users_vendors(), context.warn)
    if chosen := choose_model(context.settings, file):
        fields |= {"model": chosen.value, "model_source": chosen.source}
    if earlier:
        fields |= _kept(earlier, given.get("model"), file if choice.is_whole_agent else AgentFile())
    if given.get("model"):
        fields["model_source"] = "--model"
    if prompt:
        given["system"] = read_named_prompt(prompt, file, context.warn)
    elif "system" not in given and "system" not in fields:
        fields["system"] = _read_own_prompt(file, context.warn)
    for name, value in given.items():
        if name == "options" and isinstance(value, dict):
            fields[name] = fields.get(name, {}) | value
        elif name != "model" or value:
            fields[name] = value
    spec = _checked(fields, is_file_named=choice.is_named, no_tools=choice.no_tools, given=frozenset(given))
    context.settings.hide(*spec.key_variables())
    return spec


def resumed_spec(spec: AgentSpec, conversation: Path, context: Context) -> AgentSpec:
    """The spec of another conversation, under the limits and approvals that were given for this one."""
    given = spec.terms | {name: getattr(spec, name) for name in spec.given & {"sandbox", "save", "defer"}}
    return load_spec(given | {"resume": conversation}, context, otherwise=FileChoice.default())


def open_agent_file(choice: FileChoice, context: Context) -> AgentFile:
    """The file, once it is trusted. A person is asked for that."""
    if choice.path is None:
        return AgentFile()
    file = read_agent_file(choice.path, context.warn)
    used = file
    if choice.no_tools:
        used = replace(file, entries={}, keys=file.keys.model_copy(update={"flow": AgentFile().keys.flow}))
    found = [] if choice.is_named else risks.risks(used)
    if found and risks.needs_trust(file):
        listed = "".join(f"\n  {risk}" for risk in risks.risks(file))
        if choice.no_tools or not context.confirm(
            f"{file.path} is new or has changed. In it:{listed}\nTrust it?"
        ):
            more = f", and {len(found) - 1} more" if len(found) > 1 else ""
            raise UsageError(
                f"{file.path} is new or has changed, and is not trusted ({found[0]}{more}).\n"
                f"Read it, then run `reactcli trust` in {file.project}, or name its path with --tools."
            )
        risks.grant(file)
    # An agent is run from any folder of its project.
    if file.path and file.project != file.path.parent and not file.is_bundled:
        context.settings.add_project(file.project)
    return used


def _from_file(file: AgentFile, known: Mapping[str, Vendor], warn: Warn) -> Json:
    vendors = with_tables(known, file)
    fields = {name: getattr(file.keys, name) for name in SharedKeys.model_fields if name in file.data}
    if file.keys.model:
        fields["model_source"] = str(file.origin("model"))
    sub_agents = {}
    for name, entry in file.entries.items():
        if entry.agent:
            own = _from_file(entry.agent, vendors, warn) | {"system": _read_own_prompt(entry.agent, warn)}
            if entry.keys.timeout:
                own["timeout"] = entry.keys.timeout
            sub_agents[name] = _checked(own)
    return fields | {
        "sandbox": bool(file.keys.sandbox),
        "file": file,
        "models": file.keys.models,
        "vendors": vendors,
        "sub_agents": sub_agents,
    }


def _kept(earlier: Setup, given_model: str | None, replacing: AgentFile) -> Json:
    """What a resumed conversation goes on with, but for what the agent that now takes it over sets itself."""
    model = given_model or replacing.keys.model or earlier.model
    kept: Json = {"model": model, "model_source": "the conversation's", "system": earlier.system}
    if earlier.sandbox:
        kept["sandbox"] = True
    if is_same_vendor(earlier.model, model):
        kept |= {"base_url": earlier.base_url, "protocol": earlier.protocol, "options": earlier.options}
    is_another = replacing.path and real_path(replacing.path) != real_path(Path(earlier.tools or "."))
    for name in ("system", "protocol", "options"):
        if is_another or name in replacing.data:
            kept.pop(name, None)
    return kept


def _checked(fields: Json, **more: object) -> AgentSpec:
    try:
        return AgentSpec.model_validate(fields | more)
    except ValidationError as error:
        mistake = first_mistake(error)
        raise UsageError(f"{'.'.join(mistake.key)} {mistake.problem}") from None


def read_named_prompt(name: str, file: AgentFile, warn: Warn) -> str:
    """The text of the system prompt that the user names."""
    if path := finding.find_prompt(name, Path.cwd(), file.project):
        return read_lines_as_lf(path, warn).strip()
    raise UsageError(f"--system {finding.no_such_prompt(name, Path.cwd(), file.project)}")


def _read_own_prompt(file: AgentFile, warn: Warn) -> str:
    if not file.keys.system:
        return bundled_prompt("default")
    if file.prompt:
        return read_lines_as_lf(file.prompt, warn).strip()
    written_in = file.origin("system")
    problem = finding.no_such_prompt(file.keys.system, written_in.parent, finding.project_of(written_in))
    raise file.error(("system",), problem)
