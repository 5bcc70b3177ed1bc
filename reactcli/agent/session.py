"""An Agent's state: its spec, its model, its tools and its one conversation."""

from contextlib import ExitStack
from pathlib import Path

from reactcli.agent.assembly import Assembly, tool_names
from reactcli.agent.connection import Connection, Connector, Pricing
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, Warn, suggest
from reactcli.core.messages import Usage
from reactcli.guard.approvals import Approvals
from reactcli.history import store
from reactcli.history.conversation import Conversation, Setup, Summary, Undo
from reactcli.history.journal import read_journal
from reactcli.loop import compaction
from reactcli.loop.budget import Limits
from reactcli.loop.role import Role
from reactcli.loop.run import Run
from reactcli.loop.schema import AnswerSchema
from reactcli.models.prices import add_costs
from reactcli.spec.context import Context
from reactcli.spec.loading import read_named_prompt
from reactcli.spec.spec import AgentSpec
from reactcli.tools.toolbox import Toolbox


class Session:
    """The one place where an agent is put together. With `beside`, it shares that one's loaded tools."""

    def __init__(self, spec: AgentSpec, context: Context, beside: "Session | None" = None) -> None:
        self.spec, self.context = spec, context
        self._connection: Connection | None = None
        self._prices: dict[str, Pricing] = {}  # by model
        self._approvals = Approvals(spec.yes, spec.allow, context.approve)
        with ExitStack() as cleanup:
            self._files = cleanup.enter_context(ExitStack())
            self.conversation = self._open(spec.resume)
            self.assembly: Assembly = beside.assembly if beside else Assembly(spec, context, cleanup)
            if beside and spec is beside.spec:
                self._connector: Connector = beside._connector
            else:
                self._connector = Connector(context)
                cleanup.callback(lambda: self._connector.close())
            self.toolbox = self.assembly.toolbox(self._approvals)
            if spec.record:
                store.record(self.conversation, spec.record, context.settings.mask, context.warn, self._files)
            self._cleanup = cleanup.pop_all()
        if not beside:
            self._warn_of_unknown_approvals()

    def close(self) -> None:
        self.toolbox.close()
        self._cleanup.close()

    def _open(self, path: Path | None) -> Conversation:
        mask, warn = self.context.settings.mask, self.context.warn
        if self.spec.save and path:
            return store.resume(path, mask, warn, self._files)
        if self.spec.save:
            return store.start(mask, warn, self._files)
        if path:
            return read_journal(path).conversation
        return Conversation()

    def _warn_of_unknown_approvals(self) -> None:
        known = list(tool_names(self.toolbox))
        for name in self.spec.allow:
            if name not in known:
                self.context.warn(f"--allow {name} names no tool. {suggest(name, known)}")

    def connect(self) -> Connection:
        """The model. Its name and key, and those of every sub-agent, are checked on the first call."""
        if self._connection is None:
            self._use(self._connector.with_some_model(self.spec), self._connector)
        assert self._connection
        return self._connection

    def _use(self, spec: AgentSpec, connector: Connector) -> None:
        """Take on a spec, or if a model of it cannot be reached, change nothing."""
        self._role = self._make_role(spec, self.toolbox, connector)
        self.spec, self._connector = spec, connector
        self._connection = connector.connect(spec)

    def _make_role(self, spec: AgentSpec, toolbox: Toolbox, connector: Connector) -> Role:
        connection = connector.connect(spec)
        self._prices[connection.model.name] = connection.cost
        inner = {
            name: self._make_role(spec.sub_agent(name), box, connector) for name, box in toolbox.inner.items()
        }
        own_file = None if toolbox is self.toolbox else spec.file.path
        limits = Limits(spec.max_steps, spec.token_budget, spec.timeout, own_file)
        return Role(connection.model, toolbox, spec.system, limits, inner)

    def cost(self, usage_by_model: dict[str, Usage]) -> float | None:
        """In usd. None if a model's price is unknown."""
        total: float | None = 0.0
        for model, usage in usage_by_model.items():
            if usage.total:
                total = add_costs(total, self._prices[model](usage))
        return total

    def start(self, question: str, schema: AnswerSchema | None = None, stop: Deadline | None = None) -> Run:
        self._prepare()
        return Run(question, self._role, self.conversation, schema, stop)

    def _prepare(self) -> None:
        """Answer any call that an earlier process left open, and note what the conversation now runs with."""
        connection = self.connect()
        if self.conversation.writers and self.conversation.was_edited:
            if self.conversation.messages:
                raise UsageError("The messages of a saved conversation may be cleared, but not edited.")
            self._files.close()
            self.conversation = self._open(None)
        for closed in self.conversation.close_calls():
            if not closed.ok:
                self.context.warn(
                    f"The earlier call to {closed.tool} was interrupted and may have partly run."
                )
        setup = _setup(self.spec, connection)
        if setup != self.conversation.setup:
            self.conversation.add(setup)

    def switch_model(self, model: str, base_url: str | None = None) -> None:
        old = self._connector
        self._use(self.spec.with_model(model, base_url), Connector(self.context))
        old.close()

    def switch_system(self, name: str) -> None:
        self.connect()
        system = read_named_prompt(name, self.spec.file, self.context.warn)
        self._use(self.spec.model_copy(update={"system": system}), self._connector)

    def start_afresh(self) -> None:
        """Begin a new conversation, with fresh tool state."""
        toolbox = self.assembly.toolbox(self._approvals)
        self.toolbox.close()
        self._files.close()
        self.toolbox, self.conversation, self._connection = toolbox, self._open(None), None

    def undo(self) -> str:
        """Take back the last question, and give it."""
        question = self.conversation.last_question
        if question is None:
            raise UsageError("There is no question to take back.")
        self._prepare()
        self.conversation.add(Undo())
        return question.text

    def question_to_retry(self, last_asked: str | None) -> str:
        """The last question, taken back if it still stands. A refused one was taken back already."""
        standing = self.conversation.last_question
        if standing and last_asked in (None, standing.text):
            return self.undo()
        if last_asked is None:
            raise UsageError("There is no question to ask again.")
        return last_asked

    def compact(self, say: Warn) -> Summary | None:
        """Replace the whole conversation by a summary. None if there is nothing to summarise."""
        self._prepare()
        model, before = self._role.model, len(self.conversation.records)
        for notice in compaction.compact(
            self.conversation, model.plain, model.window or 100_000, keep_recent=False
        ):
            say(notice.text)
        match self.conversation.records[before:]:
            case [Summary() as summary]:
                return summary
        return None


def _setup(spec: AgentSpec, connection: Connection) -> Setup:
    tools = None
    if spec.file.path and not spec.no_tools:
        tools = "bundled" if spec.file.is_bundled else str(spec.file.path)
    base_url = None
    if connection.access and connection.access.is_own_choice:
        url = connection.access.url.value
        if "@" not in url and "?" not in url:  # those parts may hold a key
            base_url = url
    return Setup(
        model=str(connection.name),
        protocol=spec.protocol,
        system=spec.system,
        tools=tools,
        tools_named=spec.is_file_named,
        base_url=base_url,
        options=spec.options,
        context=connection.model.window,
    )
