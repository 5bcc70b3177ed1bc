"""AgentSpec: everything that an agent is built from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, InstanceOf

from reactcli.core.errors import UsageError, suggest
from reactcli.core.messages import Json
from reactcli.guard.rules import Rule
from reactcli.models.catalog import VENDORS, ModelName, Vendor
from reactcli.spec.agentfile import AgentFile
from reactcli.spec.format import BUILTIN_KEYS, FileTool, FlowChoice, ModelFacts, SharedKeys
from reactcli.spec.tables import must_be

_Key = Annotated[str, Field(pattern=r"\S"), must_be("a key")]  # a blank one must not mean the host's own

# What a run is held to, apart from its agent file. They go with an unattended run to whoever carries it on.
TERMS = (
    *("max_steps", "token_budget", "max_cost", "timeout", "retries"),
    *("yes", "allow", "deny", "no_context", "defer", "key"),
)


class AgentSpec(SharedKeys):
    """Flags, variables, an agent file and keywords, merged and checked. `load_spec` makes one.

    A flag or a keyword sets the field of its own name. So does a file's key, for the fields of SharedKeys.
    """

    model_source: str = "--model"  # why it is this model
    base_url: str | None = None
    api_key: _Key | None = Field(None, repr=False)
    models: dict[str, InstanceOf[ModelFacts]] = {}
    vendors: dict[str, InstanceOf[Vendor]] = Field(default_factory=VENDORS.copy)
    system: str = ""  # the text

    file: InstanceOf[AgentFile] = Field(default_factory=AgentFile)
    is_file_named: bool = False  # by the user, which is consent
    no_tools: bool = False
    extra_tools: list[Any] = []  # beside the file's: Python objects, and the names of built-ins
    start: FlowChoice | None = None  # this and `flow` take the place of the file's flow
    flow: dict[str, FlowChoice | None] | None = None
    sub_agents: dict[str, "AgentSpec"] = {}  # for each tool that is an agent
    yes: bool = False
    allow: list[str] = []  # rules, beside those of the file
    deny: list[str] = []
    sandbox: bool = False
    no_context: bool = False

    save: bool = False
    caches_documents: bool = False  # on disk, as is done anyway where the conversation is saved
    resume: Path | None = None
    record: Path | None = None
    defer: bool = False
    key: Annotated[str, Field(pattern=r"\S"), must_be("a name for the job")] | None = None

    given: frozenset[str] = frozenset()  # the fields that a flag or a keyword set

    @property
    def model_name(self) -> ModelName:
        try:
            return self._known(ModelName.parse(self.model or ""))
        except UsageError as error:
            if self.model == self.file.keys.model:
                raise self.file.error(("model",), f"cannot be used. {error}") from None
            raise

    def _known(self, model: ModelName) -> ModelName:
        if model.vendor == "local":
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
        """The model's provider. None for the embedded engine."""
        return self.vendors.get(self.model_name.vendor)

    def key_variables(self, of_all: bool = False) -> set[str]:
        """Those of the providers that this agent and its sub-agents use or have a table for, or of all."""
        found: set[str] = set()
        for spec in self.family():
            in_use = ModelName.parse(spec.model or "").vendor
            for name, vendor in spec.vendors.items():
                if of_all or vendor.is_from_table or (name == in_use and vendor.needs_key):
                    found.update(vendor.secret_variables)
        return found

    @property
    def allow_rules(self) -> tuple[Rule, ...]:
        return tuple(map(Rule.parse, self.allow))

    @property
    def deny_rules(self) -> tuple[Rule, ...]:
        return tuple(map(Rule.parse, self.deny))

    @property
    def works_on_files(self) -> bool:
        """Whether it has a built-in file tool, or the shell."""
        named = [name for name in self.extra_tools if isinstance(name, str)]
        named += [
            name for name, entry in self.file.entries.items() if type(entry.keys) is BUILTIN_KEYS.get(name)
        ]
        return any(name == "shell" or issubclass(BUILTIN_KEYS.get(name, object), FileTool) for name in named)

    @property
    def name(self) -> str:
        if self.file.path and self.file.path.name != "tools.toml":
            return self.file.path.stem
        return "reactcli"

    @property
    def terms(self) -> Json:
        """The limits and rules that flags or keywords gave."""
        given = {name: getattr(self, name) for name in TERMS if name in self.given}
        return {name: value for name, value in given.items() if value is not False and value != []}

    def under(self, terms: Json) -> Self:
        """The spec for going on with a job. A limit that is given now beats the job's, and rules add up."""
        changes = {name: terms[name] for name in TERMS if name in terms and name not in self.given}
        for name in terms.keys() & {"allow", "deny"}:
            changes[name] = list(dict.fromkeys([*terms[name], *getattr(self, name)]))
        if not changes:
            return self
        return self.model_copy(update={**changes, "given": self.given | changes.keys()})

    def family(self) -> Iterator["AgentSpec"]:
        yield self
        for own in self.sub_agents.values():
            yield from own.family()

    def with_model(self, model: str, base_url: str | None = None) -> Self:
        """An address, a key, a protocol and options belong to their vendor, and stay behind with it."""
        changes: dict[str, Any] = {"model": model, "model_source": "--model"}
        if not is_same_vendor(self.model, model):
            changes |= {"base_url": None, "api_key": None, "protocol": "auto", "options": {}}
        if base_url:
            changes["base_url"] = base_url
        return self.model_copy(update=changes)

    def sub_agent(self, tool: str) -> "AgentSpec":
        """A sub-agent's spec. One that names no model uses this agent's, as it is now."""
        own = self.sub_agents[tool]
        inherited: dict[str, Any] = {}
        if own.model is None or own.vendor == self.vendor:
            inherited |= {"base_url": self.base_url, "api_key": self.api_key}
        if own.model is None:
            inherited |= {"model": self.model, "model_source": self.model_source, "vendors": self.vendors}
            inherited["options"] = self.options | own.options
            if "protocol" not in own.file.data:
                inherited["protocol"] = self.protocol
        if own.retries is None:
            inherited["retries"] = self.retries
        inherited["models"] = self.models | own.models
        return own.model_copy(update=inherited)


def is_same_vendor(one: str | None, other: str) -> bool:
    return one is not None and ModelName.parse(one).vendor == ModelName.parse(other).vendor
