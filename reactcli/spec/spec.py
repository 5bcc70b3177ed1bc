"""AgentSpec: everything that an agent is built from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, InstanceOf

from reactcli.core.errors import UsageError, suggest
from reactcli.core.messages import Json
from reactcli.guard.rules import Rule
from reactcli.models.catalog import VENDORS, ModelName, Vendor
from reactcli.models.scripted import ScriptedModel
from reactcli.spec.agentfile import AgentFile
from reactcli.spec.config import BUILTIN_CONFIGS, FileToolConfig, FlowChoice, SharedConfig
from reactcli.spec.model_config import ModelConfig
from reactcli.spec.validation import must_be

# A blank API key is an error. It must not fall back to the API key in the host's environment.
_ApiKey = Annotated[str, Field(pattern=r"\S"), must_be("a key")]

# The limits and rules that are stored with a job, so that they still apply when someone resumes it.
PERSISTED_OPTIONS = (
    "max_steps",
    "token_budget",
    "max_cost",
    "timeout",
    "retries",
    "yes",
    "allow",
    "deny",
    "no_context",
    "defer",
    "key",
)


class AgentSpec(SharedConfig):
    """Flags, keyword arguments, environment variables and an agent file, merged and validated by `load_spec`.

    A flag or keyword argument sets the field with the same name. For the fields of SharedConfig, so does
    a key in the agent file.
    """

    model_source: str = "--model"  # where the choice of model came from
    scripted_model: InstanceOf[ScriptedModel] | None = None  # if set, `model` is its name
    base_url: str | None = None
    api_key: _ApiKey | None = Field(None, repr=False)
    models: dict[str, InstanceOf[ModelConfig]] = {}
    vendors: dict[str, InstanceOf[Vendor]] = Field(default_factory=VENDORS.copy)
    system: str = ""  # the text of the system prompt, not its path. It includes all instructions
    schema_text: str | None = None  # the JSON Schema of the agent file, which a question's own replaces

    file: InstanceOf[AgentFile] = Field(default_factory=AgentFile)
    is_file_named: bool = False  # the user gave the file's path, so it does not need to be trusted
    no_tools: bool = False
    extra_tools: list[Any] = []  # Python objects and names of built-in tools, in addition to the file's
    start: FlowChoice | None = None  # `start` and `flow` replace the file's [flow] table
    flow: dict[str, FlowChoice | None] | None = None
    sub_agents: dict[str, "AgentSpec"] = {}  # by tool name
    yes: bool = False
    allow: list[str] = []  # rules in addition to the file's
    deny: list[str] = []
    sandbox: bool = False
    no_context: bool = False
    # Python hooks, in addition to the file's.
    hooks: Annotated[dict[str, Any], must_be("a dict from event names to functions")] = {}
    check: list[Annotated[str, Field(pattern=r"\S"), must_be("a shell command")]] = []
    stubs: Annotated[Json, must_be("a dict from the names of tools to their stubs")] | None = None

    save: bool = False
    caches_documents: bool = False  # cache converted documents on disk even if `save` is false
    resume: Path | None = None
    restore: Any = Field(None, repr=False)  # an agent dump
    record: Path | None = None
    defer: bool = False
    key: Annotated[str, Field(pattern=r"\S"), must_be("a name for the job")] | None = None

    given: frozenset[str] = frozenset()  # the fields that a flag or keyword argument set

    @property
    def model_name(self) -> ModelName:
        """The parsed `model`. Raises UsageError if it is incomplete or its provider is unknown."""
        try:
            return self._validate_model(ModelName.parse(self.model or ""))
        except UsageError as error:
            if self.model == self.file.config.model:
                raise self.file.build_error(("model",), f"cannot be used. {error}") from None
            raise

    def _validate_model(self, model: ModelName) -> ModelName:
        if model.vendor == "local" or self.scripted_model:
            return model
        if model.vendor not in self.vendors:
            raise UsageError(
                f"Unknown model {str(model)!r}. Write BACKEND:NAME, as in ollama:qwen3:4b. "
                f"{suggest(model.backend, [*self.vendors, 'local'])}"
            )
        if not model.name:
            raise UsageError(f"Name the model, as in {model}:NAME. `reactcli models {model}` lists them.")
        return model

    @property
    def vendor(self) -> Vendor | None:
        """The model's provider, or None for the embedded engine."""
        return self.vendors.get(self.model_name.vendor)

    def find_credential_variables(self, include_unused: bool = False) -> set[str]:
        """Return the names of the variables that hold providers' credentials.

        By default, this covers only the providers that the agent or a sub-agent uses or has a table for.
        """
        variables: set[str] = set()
        for spec in self.walk():
            vendor_in_use = ModelName.parse(spec.model or "").vendor
            for name, vendor in spec.vendors.items():
                if include_unused or vendor.is_from_table or (name == vendor_in_use and vendor.needs_key):
                    variables.update(vendor.secret_variables)
        return variables

    @property
    def allow_rules(self) -> tuple[Rule, ...]:
        return tuple(map(Rule.parse, self.allow))

    @property
    def deny_rules(self) -> tuple[Rule, ...]:
        return tuple(map(Rule.parse, self.deny))

    @property
    def works_on_files(self) -> bool:
        """Whether the agent has a built-in file tool or the built-in shell."""
        builtins = [name for name in self.extra_tools if isinstance(name, str)]
        builtins += [
            name
            for name, entry in self.file.entries.items()
            if type(entry.config) is BUILTIN_CONFIGS.get(name)
        ]
        file_tools = [name for name, config in BUILTIN_CONFIGS.items() if issubclass(config, FileToolConfig)]
        return any(name == "shell" or name in file_tools for name in builtins)

    @property
    def uses_skills(self) -> bool:
        """Skills come with a tool, so an agent that is meant to have no tools gets none."""
        return not self.no_tools and bool(self.file.path or self.extra_tools)

    @property
    def name(self) -> str:
        if self.file.path and self.file.path.name != "tools.toml":
            return self.file.path.stem
        return "reactcli"

    @property
    def persisted_options(self) -> Json:
        """The PERSISTED_OPTIONS that flags or keyword arguments set, without false and empty values."""
        options = {name: getattr(self, name) for name in PERSISTED_OPTIONS if name in self.given}
        return {name: value for name, value in options.items() if value is not False and value != []}

    def with_persisted_options(self, stored: Json) -> Self:
        """Return the spec for resuming a job that has these persisted options.

        A limit that is set now overrides the stored one. Allow and deny rules are combined.
        """
        changes = {
            name: stored[name] for name in PERSISTED_OPTIONS if name in stored and name not in self.given
        }
        for name in stored.keys() & {"allow", "deny"}:
            changes[name] = list(dict.fromkeys([*stored[name], *getattr(self, name)]))
        if not changes:
            return self
        return self.model_copy(update={**changes, "given": self.given | changes.keys()})

    def walk(self) -> Iterator["AgentSpec"]:
        """Yield this spec, then the specs of its sub-agents, recursively."""
        yield self
        for child in self.sub_agents.values():
            yield from child.walk()

    def with_model(self, model: str, base_url: str | None = None) -> Self:
        """Return a copy that uses another model.

        The base URL, API key, protocol and options are specific to a vendor, so they reset if it changes.
        """
        changes: dict[str, Any] = {"model": model, "model_source": "--model", "scripted_model": None}
        if not is_same_vendor(self.model, model):
            changes |= {"base_url": None, "api_key": None, "protocol": "auto", "options": {}}
        if base_url:
            changes["base_url"] = base_url
        return self.model_copy(update=changes)

    def resolve_sub_agent(self, tool: str) -> "AgentSpec":
        """Return a sub-agent's spec. If it names no model, it inherits this agent's current model."""
        child = self.sub_agents[tool]
        inherited: dict[str, Any] = {}
        if self.scripted_model:  # a test must not reach the model that a sub-agent's file names
            return child.model_copy(update={"model": self.model, "scripted_model": self.scripted_model})
        if child.model is None or child.vendor == self.vendor:
            inherited |= {"base_url": self.base_url, "api_key": self.api_key}
        if child.model is None:
            inherited |= {"model": self.model, "model_source": self.model_source, "vendors": self.vendors}
            inherited["options"] = self.options | child.options
            if "protocol" not in child.file.data:
                inherited["protocol"] = self.protocol
        if child.retries is None:
            inherited["retries"] = self.retries
        inherited["models"] = self.models | child.models
        return child.model_copy(update=inherited)


def is_same_vendor(first: str | None, second: str) -> bool:
    return first is not None and ModelName.parse(first).vendor == ModelName.parse(second).vendor
