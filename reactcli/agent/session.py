"""An Agent's state: its spec, its model, its tools and its one conversation."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from reactcli.agent import resume
from reactcli.agent.connection import ModelConnection, ModelConnector
from reactcli.agent.loaded_tools import LoadedTools
from reactcli.agent.loop_config import Casting
from reactcli.agent.resume import Decision
from reactcli.agent.stored_results import ResultInputs, find_changed_parts
from reactcli.agent.tracing import build_root_span
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, Warn, ignore_warning
from reactcli.core.messages import Json, User, truncate_middle
from reactcli.core.prices import Charge
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.approvals import ApprovalPolicy, no_approver
from reactcli.guard.rules import Rule
from reactcli.history import jobs, journal_writer
from reactcli.history.conversation import Conversation
from reactcli.history.journal import read_journal
from reactcli.history.records import Setup, Summary, Undo, charges_in
from reactcli.loop import compaction
from reactcli.loop.budget import Budget
from reactcli.loop.config import LoopConfig
from reactcli.loop.context_builder import ContextBuilder
from reactcli.loop.run import ResumePoint, Run
from reactcli.loop.schema import AnswerSchema
from reactcli.loop.steering import Steering
from reactcli.loop.tracing import Span
from reactcli.spec.context import AgentContext
from reactcli.spec.loader import read_named_prompt
from reactcli.spec.project_context import ENVIRONMENT_PROMPT_PREFIX, environment_prompt
from reactcli.spec.spec import AgentSpec
from reactcli.tools.output import get_observation_limit

if TYPE_CHECKING:
    from reactcli.guard.snapshots.recorder import SnapshotRecorder

# A question; or, for the unfinished one, what a person says of its calls, or None to go on as it is.
Task = User | Decision | ResumePoint | None


class Session:
    """The one place where an agent is put together. With `beside`, it shares that one's loaded tools.

    `row` is the file in which a batch keeps this conversation until it is finished.
    """

    def __init__(
        self,
        spec: AgentSpec,
        context: AgentContext,
        share_from: "Session | None" = None,
        row: Path | None = None,
    ) -> None:
        self.spec, self.context, self._row = spec, context, row
        self._connection: ModelConnection | None = None
        self._schema: AnswerSchema | None = None  # of the latest question
        ask = no_approver if spec.defer else context.approve
        allow = (*spec.allow_rules, Rule("*")) if spec.yes else spec.allow_rules
        self._approvals = ApprovalPolicy(
            allow, spec.deny_rules, ask, lambda: ask is not no_approver and context.is_reachable()
        )
        self._span: Span = (
            share_from._span if share_from else build_root_span(context.environment.mask, context.warn)
        )
        self._to_announce = share_from is None
        self.steering = Steering()
        with ExitStack() as cleanup:
            self._files = cleanup.enter_context(ExitStack())
            self.conversation = self._open(spec.resume)
            self.loaded_tools: LoadedTools = (
                share_from.loaded_tools if share_from else LoadedTools(spec, context, cleanup)
            )
            if share_from and spec is share_from.spec:
                self._connector: ModelConnector = share_from._connector
            else:
                self._connector = ModelConnector(context)
                cleanup.callback(lambda: self._connector.close())
            self.toolbox = self.loaded_tools.toolbox(self._approvals)
            if not share_from:
                self.loaded_tools.check_flags(spec, self.toolbox)
            if spec.record:
                journal_writer.start_recording(
                    self.conversation, spec.record, context.environment.mask, context.warn, self._files
                )
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self.toolbox.close()
        self._cleanup.close()

    def _open(self, path: Path | None) -> Conversation:
        mask, warn = self.context.environment.mask, self.context.warn
        if self._row:
            return journal_writer.open_row(self._row, mask, warn, self._files)
        if self.spec.key:
            return journal_writer.open_job(jobs.find_job_file(self.spec.key), mask, warn, self._files)
        if self.spec.save and path:
            return journal_writer.open_saved(path, mask, warn, self._files)
        if self.spec.save:
            return journal_writer.open_new(mask, warn, self._files)
        if path:
            return read_journal(path).conversation
        return Conversation()

    def connect(self) -> ModelConnection:
        """The model. Its name and key, and those of every sub-agent, are checked on the first call."""
        if self._connection is None:
            self._use(self._connector.with_default_model(self.spec), self._connector)
        assert self._connection
        return self._connection

    def _use(self, spec: AgentSpec, connector: ModelConnector) -> None:
        """Take on a spec, or if a model of it cannot be reached, change nothing."""
        self._role = self._cast(spec, connector, self._recorder())
        self.spec, self._connector = spec, connector
        self._connection = connector.connect(spec)
        if self._to_announce and self.loaded_tools.project_context.announcement:
            self.context.warn(self.loaded_tools.project_context.announcement)
        self._to_announce = False

    def _cast(
        self, spec: AgentSpec, connector: ModelConnector, recorder: "SnapshotRecorder | None"
    ) -> LoopConfig:
        setup, warn = self.conversation.setup, self.context.warn if self._to_announce else ignore_warning
        casting = Casting(connector, self.context.cost_budget, setup.situation if setup else "", warn)
        return replace(
            casting.role(spec, self.loaded_tools, self.toolbox), steering=self.steering, recorder=recorder
        )

    def _recorder(self) -> "SnapshotRecorder | None":
        """If a tool is known to write, a saved conversation takes snapshots. Others announce their calls."""
        toolboxes = list(self.toolbox.walk())
        writes = any(tool.read_only is False for each in toolboxes for tool in each.tools.values())
        if not writes:
            return None
        from reactcli.guard.snapshots.activity import ActivityAnnouncer
        from reactcli.guard.snapshots.recorder import SnapshotRecorder
        from reactcli.tools.snapshotting import SnapshotStep

        hidden = [path for spec in self.spec.walk() for path in spec.file.resolve_sandbox_paths("hide")]
        recorder = SnapshotRecorder(self.context.warn, hidden) if self.spec.save else None
        step = SnapshotStep(recorder or ActivityAnnouncer(), self.toolbox.gate)
        for toolbox in toolboxes:
            toolbox.snapshots = step
        return recorder

    def charges(self) -> list[Charge]:
        """Every request of the conversation. The model's own price fills in for one that recorded none."""
        pricing = self.connect().model.pricing
        return [
            pricing.charge(charge.usage) if charge.cost is None and charge.model == pricing.model else charge
            for charge in charges_in(self.conversation.records)
        ]

    def start(self, task: Task, schema: AnswerSchema | None, stop: Deadline | None) -> Run:
        self.connect()
        self._heed_edits()
        conversation, role = self.conversation, self._role
        terms: Json = {}
        if not isinstance(task, User):
            task = resume.taken_up(conversation, task, self.toolbox)
            if terms := conversation.job or {}:  # they hold for this question alone
                role = self._cast(self.spec.with_persisted_options(terms), self._connector, role.recorder)
        elif self.spec.key or self._row:
            task = resume.asked_before(conversation, task, self.result_inputs(schema), self.spec.key) or task
        if isinstance(task, User):
            ContextBuilder(role.model).check_question(task)
            self._begin(schema)
        else:
            self._go_on(task, schema, terms)
        if self.spec.key and role.limits.usd is not None:
            role = replace(role, limits=replace(role.limits, spent=resume.spent_before(conversation, task)))
        allow = [*terms.get("allow", ()), *["*"] * terms.get("yes", False)]
        for toolbox in self.toolbox.walk():
            toolbox.gate.rules.set_temporary(map(Rule.parse, allow), map(Rule.parse, terms.get("deny", ())))
        return Run(task, role, conversation, self._schema, stop, self._span)

    def result_inputs(self, schema: AnswerSchema | None) -> ResultInputs:
        self.connect()
        return ResultInputs(self.spec, schema.json if schema else None, self.context.environment.mask)

    def _begin(self, schema: AnswerSchema | None) -> None:
        resume.refuse_while_waiting(self.conversation)
        self._schema = schema
        self._prepare()
        self.loaded_tools.refresh(self.toolbox)
        for note in self._news():
            self.conversation.add(User(note, "note"))

    def _go_on(self, question: ResumePoint, schema: AnswerSchema | None, terms: Json) -> None:
        conversation = self.conversation
        self._schema = schema or self._schema
        if not self._schema and conversation.setup and conversation.setup.schema is not None:
            self._schema = AnswerSchema.from_source(conversation.setup.schema)
        if question.position != conversation.unfinished or (conversation.pending and not question.verdicts):
            return  # its result stands
        if conversation.is_job and conversation.id and not conversation.is_saved:
            raise UsageError("An unattended run cannot go on unsaved, or its calls could run twice.")
        self._note_setup(terms if conversation.is_job else None)

    def _news(self) -> Iterator[str]:
        """What has changed since the model was last told."""
        if self._role.environment_prompt:
            notes = [each.text for each in self.conversation.messages if getattr(each, "kind", "") == "note"]
            told = [
                self._role.environment_prompt,
                *(note for note in notes if note.startswith(ENVIRONMENT_PROMPT_PREFIX)),
            ]
            if environment_prompt() != told[-1]:
                yield environment_prompt()
        if self._role.recorder and self.conversation.id and self.conversation.messages:
            from reactcli.guard.snapshots.undo import take_unreported_undos

            with suppress(OSError, UsageError):  # `undo` reports a damaged store
                if paths := take_unreported_undos(self.conversation.id):
                    yield sanitize_surrogates(
                        truncate_middle(f"I have undone your changes to: {', '.join(paths)}", 2000)
                    )

    def run_user_command(self, command: str, echo: Callable[[bytes], object]) -> str:
        """Run the user's command, and tell the model. Gives how it ended, if it failed."""
        from reactcli.agent.user_command import run_user_command

        self._prepare()
        secrets, limit = self.context.environment.secrets, get_observation_limit(self._role.model.window)
        note, ending = run_user_command(command, echo, limit, secrets)
        self.conversation.add(User(sanitize_surrogates(secrets.mask(note)), "note"))
        return ending

    def _heed_edits(self) -> None:
        """A program that has cleared the messages wants a new conversation."""
        conversation = self.conversation
        if not (conversation.was_edited and (conversation.writers or conversation.unanswered)):
            return
        if conversation.messages:
            raise UsageError("The messages of a saved conversation may be cleared, but not edited.")
        self._files.close()
        self.conversation = self._open(None)

    def _prepare(self) -> None:
        """Answer any call that an earlier process left open, before something new is added."""
        self.connect()
        resume.refuse_while_waiting(self.conversation)
        begun = self.conversation.calls.begun
        for closed in self.conversation.close_calls():
            if not closed.ok and closed.call_id in begun:
                self.context.warn(
                    f"The earlier call to {closed.tool} was interrupted and may have partly run."
                )
        self._note_setup()

    def _note_setup(self, terms: Json | None = None) -> None:
        """`terms` are those of the job that goes on, if one does."""
        setup = _setup(self.spec, self.connect(), self._role.environment_prompt)
        if self._schema:
            setup = replace(setup, schema=self._schema.json)
        if terms is not None or self.spec.defer or self.spec.key or self._row:
            setup = replace(
                setup,
                job=(terms or {}) | self.spec.with_persisted_options(terms or {}).persisted_options,
                digests=self._digests(),
            )
        if setup != self.conversation.setup:
            self.conversation.add(setup)

    def _digests(self) -> dict[str, str]:
        """Those that still match are kept, since a resumed job no longer knows what was a default."""
        today = self.result_inputs(self._schema).digests()
        stored = (self.conversation.setup.digests if self.conversation.setup else None) or {}
        changed = find_changed_parts(stored, today)
        return today | {part: digests for part, digests in stored.items() if part not in changed}

    def switch_model(self, model: str, base_url: str | None = None) -> None:
        old = self._connector
        self._use(self.spec.with_model(model, base_url), ModelConnector(self.context))
        old.close()

    def switch_system(self, name: str) -> None:
        self.connect()
        system = read_named_prompt(name, self.spec.file, self.context.warn)
        self._use(self.spec.model_copy(update={"system": system}), self._connector)

    def reset(self) -> None:
        """Begin a new conversation, with fresh tool state."""
        toolbox = self.loaded_tools.toolbox(self._approvals)
        self.toolbox.close()
        self._files.close()
        self.toolbox, self.conversation, self._connection = toolbox, self._open(None), None

    def resume(self, conversation: Path) -> None:
        """Go on with a saved conversation, under this agent's own model, prompt and tools."""
        self._files.close()
        self.conversation, self._connection = self._open(conversation), None

    def undo(self) -> User:
        """Take back the last question, and give it."""
        question = self.conversation.last_question
        if question is None:
            raise UsageError("There is no question to take back.")
        self._prepare()
        self.conversation.add(Undo())
        return question

    def question_to_retry(self, last_asked: User | None) -> User:
        """The last question, taken back if it still stands. A refused one was taken back already."""
        standing = self.conversation.last_question
        if standing and last_asked in (None, standing):
            return self.undo()
        if last_asked is None:
            raise UsageError("There is no question to ask again.")
        return last_asked

    def compact(self, say: Warn) -> Summary | None:
        """Replace the whole conversation by a summary. None if there is nothing to summarise."""
        self._prepare()
        model, budget = self._role.model, Budget(replace(self._role.limits, seconds=None))
        for notice in compaction.compact(
            self.conversation, model, model.window or 100_000, budget, keep_recent=False
        ):
            say(notice.text)
        last = self.conversation.records[-1]
        return last if budget.charges and isinstance(last, Summary) else None


def _setup(spec: AgentSpec, connection: ModelConnection, told: str) -> Setup:
    tools = None
    if spec.file.path and not spec.no_tools:
        tools = str(spec.file.path)
        if spec.file.is_bundled:
            tools = f"bundled:{spec.file.path.stem}".removesuffix(":tools")
    base_url = None
    if connection.credentials and connection.credentials.is_custom_url:
        url = connection.credentials.url.value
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
        sandbox=spec.sandbox,
        situation=told,
    )
