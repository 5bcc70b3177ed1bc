"""Puts a model, tools and a conversation together from a command's options."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from reactcli.core.files import bundled
from reactcli.core.messages import Json
from reactcli.history import store
from reactcli.history.conversation import Conversation, Setup
from reactcli.history.journal import read_journal
from reactcli.loop.run import Limits, Run
from reactcli.models.catalog import ModelSpec
from reactcli.models.embedded import weights
from reactcli.spec.models import Connection, ModelChoice, NoModelError, connect
from reactcli.spec.prompts import find_prompt, read_prompt
from reactcli.spec.settings import Settings
from reactcli.spec.toolsfile import ToolsFile
from reactcli.workspace import Person, ToolsChoice, Workspace, open_tools_file

_OFFER = "No API key is set. Download the embedded model instead (3.4 GB, once; needs 5.5 GB of memory)?"


@dataclass(frozen=True)
class Options:
    """What the flags said. None leaves the choice to a resumed conversation, or to the settings."""

    model: str | None = None
    base_url: str | None = None
    protocol: str | None = None
    provider_options: Json = field(default_factory=dict)
    tools: ToolsChoice | None = None
    system: str | None = None
    limits: Limits = Limits()
    yes: bool = False
    allow: tuple[str, ...] = ()
    resume: Path | None = None
    save: bool = True
    record: Path | None = None


class Session:
    """One conversation, with all that it needs."""

    def __init__(self, options: Options, person: Person, settings: Settings) -> None:
        self.options, self.person, self.settings = options, person, settings
        with ExitStack() as cleanup:
            self._files = cleanup.enter_context(ExitStack())
            self.conversation = self._open(options.resume)
            earlier = self.conversation.setup
            self._tools = options.tools or _earlier_tools(earlier)
            file = open_tools_file(self._tools, person)
            self.connection = self._connect(_model_choice(options, earlier), file)
            if earlier and options.system is None:
                self.system = earlier.system
            else:
                self.system = read_prompt(find_prompt(options.system, file), person.warn)
            self.workspace = Workspace(file, settings, person, options.yes, options.allow)
            cleanup.callback(self.workspace.close)
            self.toolbox = self.workspace.toolbox()
            if options.record:
                store.record(self.conversation, options.record, settings.mask, person.warn, self._files)
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self.toolbox.close()
        self._cleanup.close()

    def ask(self, question: str, schema: Json | None = None) -> Run:
        self.prepare()
        model = self.connection.model
        return Run(question, model, self.toolbox, self.conversation, self.system, self.options.limits, schema)

    def ask_apart(self, question: str, schema: Json | None = None) -> Run:
        """In a conversation of its own that is not saved, with fresh tool state."""
        model = self.connection.model
        return Run(
            question,
            model,
            self.workspace.toolbox(),
            Conversation(),
            self.system,
            self.options.limits,
            schema,
        )

    def prepare(self) -> None:
        """Answer any call that an earlier process left open, and note what the conversation now runs with."""
        for closed in self.conversation.close_calls():
            self.person.warn(f"The earlier call to {closed.tool} was interrupted and may have partly run.")
        file, access = self.workspace.file, self.connection.access
        url = access.url.value if access and access.is_own_choice else None
        setup = Setup(
            model=str(self.connection.spec),
            protocol=self._choice.protocol,
            system=self.system,
            tools=None if self._tools.no_tools else "bundled" if file.is_bundled else str(file.path),
            tools_named=self._tools.is_named,
            base_url=None if not url or "@" in url or "?" in url else url,  # those parts may hold a key
            options=self._choice.options,
            context=self.connection.model.window,
        )
        if setup != self.conversation.setup:
            self.conversation.add(setup)

    def switch_model(self, model: str) -> None:
        self.connection = self._connect(
            _switched(self._choice, self.connection.spec, model), self.workspace.file
        )

    def connect_also(self, model: str) -> Connection:
        """Another model under the same flags, for comparing the two."""
        return connect(
            replace(self._choice, model=model), self.settings, self.workspace.file, self.person.warn
        )

    def switch_system(self, name: str) -> None:
        self.system = read_prompt(find_prompt(name, self.workspace.file), self.person.warn)

    def start_afresh(self) -> None:
        toolbox = self.workspace.toolbox()
        self.toolbox.close()
        self._files.close()
        self.toolbox, self.conversation = toolbox, self._open(None)

    def _open(self, path: Path | None) -> Conversation:
        if not self.options.save:
            return read_journal(path).conversation if path else Conversation()
        if path:
            return store.resume(path, self.settings.mask, self.person.warn, self._files)
        return store.start(self.settings.mask, self.person.warn, self._files)

    def _connect(self, choice: ModelChoice, file: ToolsFile) -> Connection:
        try:
            connection = connect(choice, self.settings, file, self.person.warn)
        except NoModelError:
            if not (weights.is_installed() and self.person.confirm(_OFFER)):
                raise
            connection = connect(replace(choice, model="local"), self.settings, file, self.person.warn)
        self._choice = choice
        return connection


def _earlier_tools(earlier: Setup | None) -> ToolsChoice:
    if earlier is None or earlier.tools is None:
        return ToolsChoice(no_tools=earlier is not None)
    return ToolsChoice(
        bundled("tools.toml") if earlier.tools == "bundled" else Path(earlier.tools), earlier.tools_named
    )


def _model_choice(options: Options, earlier: Setup | None) -> ModelChoice:
    choice = ModelChoice(options.model)
    if earlier:
        choice = ModelChoice(earlier.model, earlier.base_url, earlier.protocol, earlier.options)
        choice = _switched(choice, ModelSpec.parse(earlier.model), options.model) if options.model else choice
    return replace(
        choice,
        base_url=options.base_url or choice.base_url,
        protocol=options.protocol or choice.protocol,
        options=choice.options | options.provider_options,
    )


def _switched(choice: ModelChoice, current: ModelSpec, model: str) -> ModelChoice:
    """An address, a protocol and options belong to their vendor: another's key must not go there."""
    return (
        replace(choice, model=model)
        if ModelSpec.parse(model).vendor == current.vendor
        else ModelChoice(model)
    )
