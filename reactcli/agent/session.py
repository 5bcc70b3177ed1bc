"""The state behind an Agent: its spec, its model, its tools and its one conversation."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from reactcli.agent import dumps, resume
from reactcli.agent.loaded_tools import LoadedTools, list_all_tools
from reactcli.agent.loop_config import build_loop_config
from reactcli.agent.model_factory import ModelConnection, ModelConnector
from reactcli.agent.permissions import apply_job_rules, build_approval_policy, restore_allowed_rules
from reactcli.agent.resume import Decision
from reactcli.agent.setup_record import add_job_options, build_setup, check_hooks_are_present, restore_checks
from reactcli.agent.stored_results import ResultInputs
from reactcli.agent.stubs import build_stubs, check_has_same_stubs
from reactcli.agent.tracing import build_root_span
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, ignore_warning
from reactcli.core.messages import Json, User, truncate_middle
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.modes import Mode
from reactcli.history import jobs, journal_writer
from reactcli.history.conversation import Conversation
from reactcli.history.interrupted import abandon_open_calls
from reactcli.history.journal import read_journal
from reactcli.loop.budget import Budget
from reactcli.loop.config import LoopConfig
from reactcli.loop.context_builder import ContextBuilder
from reactcli.loop.model_requester import ModelRequester
from reactcli.loop.run import ResumePoint, Run
from reactcli.loop.schema import AnswerSchema
from reactcli.loop.steering import Steering
from reactcli.loop.tracing import Span
from reactcli.spec.context import AgentContext
from reactcli.spec.project_context import ENVIRONMENT_PROMPT_PREFIX, environment_prompt
from reactcli.spec.spec import AgentSpec
from reactcli.tools.toolbox import Toolbox
from reactcli.tools.workspace import Workspace

if TYPE_CHECKING:
    from reactcli.tools.snapshots import SnapshotStep

# A new question, or a way to resume the unfinished one. None resumes it without deciding on any call.
Task = User | Decision | ResumePoint | None


class Session:
    """The one place where an agent is assembled, and where each Run is created.

    With `share_from`, it uses that session's loaded tools. `row` is the journal file of a batch row.
    """

    def __init__(
        self,
        spec: AgentSpec,
        context: AgentContext,
        share_from: "Session | None" = None,
        row: Path | None = None,
    ) -> None:
        self.spec = spec
        self.context = context
        self.steering = Steering()
        self._row = row
        self._turn_count = 0  # how many of the row's turns have been asked
        self._connected: tuple[ModelConnection, LoopConfig] | None = None
        self._schema: AnswerSchema | None = None  # of the latest question
        self._checks: tuple[str, ...] = ()  # likewise
        self.workspace = Workspace(context.warn, context.buffers)
        self._announces_context = share_from is None
        with ExitStack() as cleanup:
            self._open_files = cleanup.enter_context(ExitStack())
            self.conversation = self._open_conversation(spec.resume)
            if spec.restore is not None:
                dumps.restore(spec.restore, self.conversation, spec, context.environment.mask)
            if share_from:
                self._span: Span = share_from._span
                self.loaded_tools: LoadedTools = share_from.loaded_tools
            else:
                self._span = build_root_span(context.environment.mask, context.warn)
                self.loaded_tools = LoadedTools(spec, context, cleanup)
            if share_from and spec is share_from.spec:
                self._connector: ModelConnector = share_from._connector
            else:
                self._connector = ModelConnector(context)
                cleanup.callback(lambda: self._connector.close())
            cleanup.callback(self.workspace.close)
            self._enter_mode(dumps.choose_mode(spec, self.conversation))
            self.toolbox = self._build_toolbox()
            restore_allowed_rules(self.conversation, self.toolbox)
            self.workspace.stubs = build_stubs(spec.stubs, self.conversation)
            if not share_from:
                self.loaded_tools.check_tool_names(spec, self.toolbox)
            if spec.record:
                journal_writer.start_recording(
                    self.conversation, spec.record, context.environment.mask, context.warn, self._open_files
                )
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self.toolbox.close()
        self._cleanup.close()

    def _open_conversation(self, path: Path | None) -> Conversation:
        arguments = (self.context.environment.mask, self.context.warn, self._open_files)
        if self._row:
            return journal_writer.open_row(self._row, *arguments)
        if self.spec.key:
            return journal_writer.open_job(jobs.find_job_file(self.spec.key), *arguments)
        if self.spec.save and path:
            return journal_writer.open_saved(path, *arguments)
        if self.spec.save:
            return journal_writer.open_new(*arguments)
        if path:
            return read_journal(path).conversation
        return Conversation()

    def switch_conversation(self, path: Path | None) -> None:
        """Continue a saved conversation, or with None start a new one. The tools get fresh state."""
        toolbox = self._build_toolbox()
        self.toolbox.close()
        self._open_files.close()
        self.toolbox = toolbox
        self.conversation = self._open_conversation(path)
        self._connected = None
        restore_allowed_rules(self.conversation, toolbox)
        self.workspace.stubs = build_stubs(self.spec.stubs, self.conversation)
        if self.conversation.setup and self.spec.mode != "plan" and "mode" not in self.spec.given:
            self._enter_mode(self.conversation.setup.mode)

    def _build_toolbox(self) -> Toolbox:
        return self.loaded_tools.build_toolbox(build_approval_policy(self.spec, self.context), self.workspace)

    def set_mode(self, mode: Mode) -> None:
        """Any thread may call this, even during a run. Raises UsageError if `auto` has no sandbox."""
        self._enter_mode(mode)
        with self.conversation.lock:
            if setup := self.conversation.setup:
                self.conversation.add(replace(setup, mode=mode))

    def _enter_mode(self, mode: Mode) -> None:
        if mode == "auto":
            try:
                self.loaded_tools.lazy_sandbox.get()
            except UsageError as error:
                raise UsageError(f"The mode auto needs the sandbox. {error}") from None
        self.workspace.mode = mode

    def connect(self) -> ModelConnection:
        """Return the model. The first call checks its name and API key, and those of every sub-agent."""
        if self._connected is None:
            self.switch_spec(self._connector.with_default_model(self.spec))
        assert self._connected
        return self._connected[0]

    @property
    def loop_config(self) -> LoopConfig:
        self.connect()
        assert self._connected
        return self._connected[1]

    def switch_spec(self, spec: AgentSpec, connector: ModelConnector | None = None) -> None:
        """Use another model or prompt. If one of the spec's models cannot be used, nothing changes."""
        connector = connector or self._connector
        config = self._build_loop_config(spec, connector, self._build_snapshot_step())
        if connector is not self._connector:
            self._connector.close()
        self.spec = spec
        self._connector = connector
        self._connected = (connector.connect(spec), config)
        announcement = self.loaded_tools.project_context.announcement
        if self._announces_context and announcement:
            self.context.warn(announcement)
        self._announces_context = False

    def _build_loop_config(
        self, spec: AgentSpec, connector: ModelConnector, snapshots: "SnapshotStep | None"
    ) -> LoopConfig:
        setup = self.conversation.setup
        config = build_loop_config(
            spec,
            self.loaded_tools,
            self.toolbox,
            connector,
            shared_cost_budget=self.context.cost_budget,
            saved_environment_prompt=setup.situation if setup else "",
            warn=self.context.warn if self._announces_context else ignore_warning,
        )
        return replace(config, steering=self.steering, snapshots=snapshots)

    def _build_snapshot_step(self) -> "SnapshotStep | None":
        """If a tool is known to write, a saved conversation takes snapshots. Others announce their writes."""
        if not any(tool.read_only is False for tool in list_all_tools(self.toolbox)):
            return None
        from reactcli.guard.snapshots.activity import ActivityAnnouncer
        from reactcli.guard.snapshots.recorder import SnapshotRecorder
        from reactcli.tools.snapshots import SnapshotStep

        if not self.spec.save:
            return SnapshotStep(ActivityAnnouncer(), self.toolbox.gate)
        hidden = [path for spec in self.spec.walk() for path in spec.file.resolve_sandbox_paths("hide")]
        return SnapshotStep(SnapshotRecorder(self.context.warn, hidden), self.toolbox.gate)

    def start_run(self, task: Task, schema: AnswerSchema | None, deadline: Deadline | None) -> Run:
        self._restart_if_cleared()
        config = self.loop_config
        conversation = self.conversation
        job_options: Json = {}  # these apply to the resumed question only
        if not isinstance(task, User):
            if not isinstance(task, ResumePoint):
                task = resume.find_resume_point(conversation, task, self.toolbox)
            resume.check_not_dumped(conversation, task)
            job_options = conversation.job or {}
        elif self.spec.key or self._row:
            task = self._find_earlier_attempt(task, schema or config.schema) or task
        if job_options:
            job_spec = self.spec.with_persisted_options(job_options)
            config = self._build_loop_config(job_spec, self._connector, config.snapshots)
        if isinstance(task, User):
            ContextBuilder(config.model).check_question(task)
            self._prepare_question(schema or config.schema)
        else:
            self._prepare_resume(task, schema, job_options)
        if self.spec.key and config.limits.usd is not None:
            spent = resume.sum_cost_of_undone_attempts(conversation, task)
            config = replace(config, limits=replace(config.limits, usd_already_spent=spent))
        apply_job_rules(job_options, self.toolbox)
        config = replace(config, checks=self.loaded_tools.build_checks(self._checks))
        return Run(task, config, conversation, self._schema, deadline, self._span)

    def _find_earlier_attempt(self, question: User, schema: AnswerSchema | None) -> ResumePoint | None:
        inputs = self.get_result_inputs(schema)
        if self._row:
            self._turn_count += 1
        else:
            check_has_same_stubs(self.spec.stubs, self.conversation, inputs.mask)
        if self._turn_count > 1:
            return resume.find_later_turn(self.conversation, question, self._turn_count, inputs.mask)
        return resume.find_earlier_attempt(self.conversation, question, inputs, self.spec.key)

    def build_requester(self) -> ModelRequester:
        """Return a requester for work between questions, such as a summary."""
        config = self.loop_config
        budget = Budget(replace(config.limits, seconds=None))
        return ModelRequester(config, self.conversation, self._schema, budget, Span())

    def get_result_inputs(self, schema: AnswerSchema | None) -> ResultInputs:
        self.connect()
        return ResultInputs(self.spec, schema.json if schema else None, self.context.environment.mask)

    def _restart_if_cleared(self) -> None:
        """A program that has cleared `Agent.messages` wants a new conversation."""
        conversation = self.conversation
        if not conversation.was_edited:
            return
        if conversation.messages:
            if conversation.writers or conversation.unanswered:
                raise UsageError("The messages of a saved conversation may be cleared, but not edited.")
            return
        self._open_files.close()
        self.conversation = self._open_conversation(None)
        if not self.conversation.records:
            self.conversation.messages = conversation.messages  # the program may still hold this list
        if stubs := self.workspace.stubs:
            self.workspace.stubs = build_stubs(stubs.data, self.conversation)

    def _prepare_question(self, schema: AnswerSchema | None) -> None:
        resume.check_nothing_is_waiting(self.conversation)
        self._schema = schema
        self._checks = tuple(self.spec.check)
        self.prepare_to_add()
        self.loaded_tools.refresh_mcp_tools(self.toolbox, is_new_question=True)
        for note in self._list_changes_for_model():
            self.conversation.add(User(note, "note"))

    def _prepare_resume(self, point: ResumePoint, schema: AnswerSchema | None, job_options: Json) -> None:
        conversation = self.conversation
        self._schema = schema or self._schema
        if not self._schema and conversation.setup and conversation.setup.schema is not None:
            self._schema = AnswerSchema.from_source(conversation.setup.schema)
        if point.position != conversation.unfinished or conversation.is_paused_despite(point.responses):
            return  # the stored result still applies
        self._checks = tuple(self.spec.check)
        if conversation.setup:
            check_hooks_are_present(conversation.setup, self.spec)
            self._checks = self._checks or restore_checks(conversation.setup)
        if conversation.id and not conversation.is_saved:
            # Nothing would tell the next process that this one has run the open calls.
            if conversation.is_job:
                raise UsageError("An unattended run cannot continue unsaved, or its calls could run twice.")
            self._abandon_open_calls()
        self._add_setup(job_options if conversation.is_job else None)

    def prepare_to_add(self) -> None:
        """Close any call that an earlier run left open. Call this before adding anything new."""
        self.connect()
        resume.check_nothing_is_waiting(self.conversation)
        self._abandon_open_calls()
        self._add_setup()

    def _abandon_open_calls(self) -> None:
        may_have_run = self.conversation.calls.may_have_run
        for result in abandon_open_calls(self.conversation):
            if not result.ok and result.call_id in may_have_run:
                self.context.warn(
                    f"The earlier call to {result.tool} was interrupted and may have partly run."
                )

    def _add_setup(self, job_options: Json | None = None) -> None:
        """Record the current options if they have changed. `job_options` are those of a resumed job."""
        schema = self._schema.json if self._schema else None
        setup = build_setup(
            self.spec,
            self.connect(),
            self.loop_config.environment_prompt,
            schema,
            self._checks,
            self.workspace,
        )
        if job_options is not None or self.spec.defer or self.spec.key or self._row:
            inputs = self.get_result_inputs(self._schema)
            setup = add_job_options(setup, inputs, job_options or {}, self.conversation.setup)
        if setup != self.conversation.setup:
            self.conversation.add(setup)

    def _list_changes_for_model(self) -> Iterator[str]:
        """Yield a note about each thing that has changed since the model was last told."""
        config = self.loop_config
        if last_prompt := config.environment_prompt:
            for message in self.conversation.messages:
                is_note = isinstance(message, User) and message.kind == "note"
                if is_note and message.text.startswith(ENVIRONMENT_PROMPT_PREFIX):
                    last_prompt = message.text
            if environment_prompt() != last_prompt:
                yield environment_prompt()
        has_snapshots = config.snapshots and config.snapshots.is_recording
        if has_snapshots and self.conversation.id and self.conversation.messages:
            from reactcli.guard.snapshots.undo import take_unreported_undos

            with suppress(OSError, UsageError):  # `undo` reports a damaged store
                if paths := take_unreported_undos(self.conversation.id):
                    note = f"I have undone your changes to: {', '.join(paths)}"
                    yield sanitize_surrogates(truncate_middle(note, 2000))
