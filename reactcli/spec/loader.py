"""Builds an AgentSpec.

The order of precedence is: flags and keyword arguments, the resumed conversation, the agent file, defaults.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import get_bundled_path, read_bundled_prompt
from reactcli.core.messages import Json, to_json
from reactcli.core.text_encoding import read_text_with_lf
from reactcli.guard.paths import real_path
from reactcli.history import store
from reactcli.history.journal import read_last_setup
from reactcli.history.records import Setup
from reactcli.models.catalog import Vendor
from reactcli.spec import discovery, risks
from reactcli.spec.agentfile import AgentFile, read_agent_file
from reactcli.spec.config import SharedConfig
from reactcli.spec.context import AgentContext
from reactcli.spec.credentials import choose_model
from reactcli.spec.providers import apply_provider_tables, load_user_vendors
from reactcli.spec.spec import AgentSpec, is_same_vendor
from reactcli.spec.validation import convert_validation_error


@dataclass(frozen=True)
class FileChoice:
    """Which agent file to use, and how."""

    path: Path | None = None  # None means no agent file
    is_named: bool = False  # the user gave its path, so it does not need to be trusted
    no_tools: bool = False  # ignore its tools, but still use its model, prompt and prices
    overrides_conversation: bool = False  # its model and prompt replace those of a resumed conversation

    @classmethod
    def default(cls) -> "FileChoice":
        return cls(discovery.find_tools_file())

    @classmethod
    def from_agent(cls, agent: str | os.PathLike[str]) -> "FileChoice":
        """Choose an agent by name or by path. A file that is found by name must be trusted."""
        if isinstance(agent, str) and not discovery.is_path(agent):
            path = discovery.find_agent(agent, discovery.list_agent_directories(Path.cwd()))
            return cls(path, overrides_conversation=True)
        return cls(Path(agent), is_named=True, overrides_conversation=True)

    def apply_setup(self, setup: Setup | None, directory: Path) -> "FileChoice":
        """Return the choice that a conversation's setup records, or this choice if `setup` is None.

        A relative path in the setup is resolved against `directory`.
        """
        if setup is None:
            return self
        if setup.tools is None:
            return replace(self, no_tools=True)
        if setup.tools == "bundled":
            return FileChoice(get_bundled_path("tools.toml"))
        if setup.tools.startswith("bundled:"):
            name = Path(setup.tools.partition(":")[2]).name
            return FileChoice(get_bundled_path("agents") / f"{name}.toml")
        return FileChoice(directory / setup.tools, setup.tools_named)


def load_spec(
    overrides: Json,
    context: AgentContext,
    choice: FileChoice | None = None,
    fallback: FileChoice = FileChoice(),
    prompt: str | None = None,
) -> AgentSpec:
    """Merge and validate everything that an agent is built from.

    Args:
        overrides: Fields of the spec that flags or keyword arguments set. A value of None is ignored.
        choice: The agent file that the user chose. If None, the resumed conversation's file is used.
        fallback: The agent file to use if there is no choice and no resumed conversation.
        prompt: The path or name of a system prompt, as for `--system`.
    """
    overrides = {name: value for name, value in overrides.items() if value is not None}
    if "key" in overrides and ("resume" in overrides or overrides.get("save") is False):
        raise UsageError("--key cannot be combined with --resume, --continue or --no-save.")
    if "restore" in overrides and overrides.keys() & {"resume", "key"}:
        raise UsageError("`restore` cannot be combined with `resume` or `key`.")
    setup = read_last_setup(overrides["resume"]) if "resume" in overrides else None
    # `no_context` affects loading. A job's other persisted options are applied when its run resumes.
    if setup and setup.job and setup.job.get("no_context"):
        overrides["no_context"] = True
    if setup and setup.tools:
        setup = replace(setup, tools=store.relocate_path(setup.tools, overrides["resume"]))
    choice = choice or fallback.apply_setup(setup, Path.cwd())
    file = _load_trusted_file(choice, context)
    fields = _read_file_fields(file, load_user_vendors(), context.warn)
    if model := choose_model(context.environment, file):
        fields |= {"model": model.value, "model_source": model.source}
    if setup:
        new_agent = file if choice.overrides_conversation else AgentFile()
        fields |= _read_resumed_fields(setup, overrides.get("model"), new_agent)
        if file.config.mode == "plan":  # only a flag loosens that, and not an earlier conversation
            fields["mode"] = "plan"
    if overrides.get("model"):
        fields["model_source"] = "--model"
    if prompt:
        overrides["system"] = read_named_prompt(prompt, file, context.warn)
    keeps_resumed_prompt = "system" in fields and "system" not in overrides
    if "system" not in fields and "system" not in overrides:
        fields["system"] = _read_file_prompt(file, context.warn)
    for name, value in overrides.items():
        if name == "options" and isinstance(value, dict):
            fields[name] = fields.get(name, {}) | value
        elif name != "model" or value:
            fields[name] = value
    fields |= {"is_file_named": choice.is_named, "no_tools": choice.no_tools, "given": frozenset(overrides)}
    spec = _add_instructions(_validate_spec(fields), keeps_resumed_prompt)
    if spec.mode == "auto" and overrides.get("sandbox") is False:
        raise UsageError("The mode auto turns the sandbox on. Leave out --no-sandbox, or add --mode ask.")
    context.environment.register_secrets(*spec.find_credential_variables())
    return spec


def _add_instructions(spec: AgentSpec, keeps_resumed_prompt: bool) -> AgentSpec:
    """Append the agent file's instructions and then the user's to the system prompt.

    The `instructions` of the returned spec are only the user's.
    """
    from_file = spec.file.config.instructions
    from_user = spec.instructions if "instructions" in spec.given else ""
    if keeps_resumed_prompt:  # it got the file's instructions when the conversation began
        system = join_prompt(spec.system, from_user)
    else:
        system = join_prompt(spec.system, from_file, from_user)
    return spec.model_copy(update={"system": system, "instructions": from_user})


def join_prompt(prompt: str, *additions: str) -> str:
    """Append each addition as a paragraph, unless the prompt already has it."""
    for addition in map(str.strip, additions):
        if addition and f"\n\n{addition}\n\n" not in f"\n\n{prompt}\n\n":
            prompt = f"{prompt}\n\n{addition}" if prompt else addition
    return prompt


def load_resumed_spec(spec: AgentSpec, conversation: Path, context: AgentContext) -> AgentSpec:
    """Return the spec for resuming another conversation, with the options that the user set for `spec`."""
    kept_names = spec.given & {"sandbox", "mode", "save", "defer", "check", "instructions"}
    kept = {name: getattr(spec, name) for name in kept_names}
    return load_spec(
        spec.persisted_options | kept | {"resume": conversation}, context, fallback=FileChoice.default()
    )


def _load_trusted_file(choice: FileChoice, context: AgentContext) -> AgentFile:
    """Read the chosen agent file, asking the user to trust it if needed. Raises UsageError if they don't."""
    if choice.path is None:
        return AgentFile()
    file = read_agent_file(choice.path, context.warn)
    effective_file = file
    if choice.no_tools:
        config = file.config.model_copy(update={"flow": AgentFile().config.flow})
        effective_file = AgentFile(file.sources, file.data, config, entries={}, prompt=file.prompt)
    effective_risks = [] if choice.is_named else risks.find_risks(effective_file)
    if effective_risks and risks.needs_trust(file):
        risk_lines = "".join(f"\n  {risk}" for risk in risks.find_risks(file))
        question = f"{file.path} is new or has changed. In it:{risk_lines}\nTrust it?"
        if choice.no_tools or not context.confirm(question):
            more = f", and {len(effective_risks) - 1} more" if len(effective_risks) > 1 else ""
            raise UsageError(
                f"{file.path} is new or has changed, and is not trusted ({effective_risks[0]}{more}).\n"
                f"Read it, then run `reactcli trust` in {file.project}, or name its path with --tools."
            )
        risks.grant(file)
    # An agent in agents/ can be run from any directory of its project, and still gets the project's `.env`.
    if file.path and file.project != file.path.parent and not file.is_bundled:
        context.environment.add_project(file.project)
    return effective_file


def _read_file_fields(file: AgentFile, known_vendors: Mapping[str, Vendor], warn: Warn) -> Json:
    """Return the AgentSpec fields that an agent file sets, including the specs of its sub-agents."""
    vendors = apply_provider_tables(known_vendors, file)
    fields = {name: getattr(file.config, name) for name in SharedConfig.model_fields if name in file.data}
    if file.config.model:
        fields["model_source"] = str(file.find_origin("model"))
    sub_agents = {}
    for name, entry in file.entries.items():
        if entry.agent:
            sub_agent_fields = _read_file_fields(entry.agent, vendors, warn)
            prompt = _read_file_prompt(entry.agent, warn)
            sub_agent_fields["system"] = join_prompt(prompt, entry.agent.config.instructions)
            if entry.config.timeout:
                sub_agent_fields["timeout"] = entry.config.timeout
            sub_agents[name] = _validate_spec(sub_agent_fields)
    return fields | {
        "sandbox": bool(file.config.sandbox),
        "file": file,
        "models": file.config.models,
        "vendors": vendors,
        "sub_agents": sub_agents,
        "schema_text": _read_file_schema(file, warn),
    }


def _read_file_schema(file: AgentFile, warn: Warn) -> str | None:
    schema = file.config.answer_schema
    try:
        if file.schema_path:
            return read_text_with_lf(file.schema_path, warn)
        return to_json(schema) if isinstance(schema, dict) else schema
    except (UsageError, TypeError) as error:  # JSON has no form for TOML's dates
        raise file.build_error(("schema",), f"cannot be used. {error}") from None


def _read_resumed_fields(setup: Setup, model_override: str | None, new_agent: AgentFile) -> Json:
    """Return the AgentSpec fields that a resumed conversation keeps.

    `new_agent` is the agent that takes the conversation over, or an empty file. Its own values win.
    """
    model = model_override or new_agent.config.model or setup.model
    fields: Json = {
        "model": model,
        "model_source": "the conversation's",
        "system": setup.system,
        "mode": setup.mode,
    }
    if setup.sandbox:
        fields["sandbox"] = True
    if is_same_vendor(setup.model, model):
        fields |= {"base_url": setup.base_url, "protocol": setup.protocol, "options": setup.options}
    previous_path = Path(setup.tools or ".")
    is_different_agent = new_agent.path is not None and real_path(new_agent.path) != real_path(previous_path)
    if is_different_agent and "mode" in new_agent.data:
        del fields["mode"]
    for name in ("system", "protocol", "options"):
        if is_different_agent or name in new_agent.data:
            fields.pop(name, None)
    if new_agent.config.instructions.strip() not in setup.system:  # the file's instructions have changed
        fields.pop("system", None)
    return fields


def _validate_spec(fields: Json) -> AgentSpec:
    try:
        return AgentSpec.model_validate(fields)
    except ValidationError as validation_error:
        error = convert_validation_error(validation_error)
        raise UsageError(f"{'.'.join(error.key)} {error.problem}") from None


def read_named_prompt(name: str, file: AgentFile, warn: Warn) -> str:
    """Return the text of a system prompt that the user gave by path or by name."""
    if path := discovery.find_prompt(name, Path.cwd(), file.project):
        return read_text_with_lf(path, warn).strip()
    raise UsageError(f"--system {discovery.describe_missing_prompt(name, Path.cwd(), file.project)}")


def _read_file_prompt(file: AgentFile, warn: Warn) -> str:
    """Return the system prompt that an agent file names, or the bundled default if it names none."""
    if not file.config.system:
        return read_bundled_prompt("default")
    if file.prompt:
        return read_text_with_lf(file.prompt, warn).strip()
    origin = file.find_origin("system")
    problem = discovery.describe_missing_prompt(
        file.config.system, origin.parent, discovery.find_project(origin)
    )
    raise file.build_error(("system",), problem)
