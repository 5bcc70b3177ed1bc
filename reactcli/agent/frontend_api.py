"""The methods of Agent that the CLI, the REPL, the servers and batches use, beyond the documented API."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from reactcli.agent.config_digests import digest_config
from reactcli.agent.model_factory import ModelConnection, ModelConnector
from reactcli.agent.session import Session
from reactcli.agent.stored_results import ResultInputs
from reactcli.agent.stubs import build_stubs, check_has_same_stubs
from reactcli.agent.tool_catalog import ToolCatalog
from reactcli.core.attachment import Attachment
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, Warn
from reactcli.core.events import Notice, run_to_end
from reactcli.core.messages import Call, Json, Observation, User
from reactcli.core.prices import Charge
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.modes import Mode
from reactcli.history.conversation import Conversation
from reactcli.history.records import Called, Record, Summary, Undo, charges_in
from reactcli.history.run_state import AskedQuestion
from reactcli.loop.context_builder import ContextBuilder
from reactcli.loop.schema import AnswerSchema
from reactcli.loop.steering import Steering
from reactcli.loop.tool_executor import RunContext, ToolExecutor
from reactcli.media.file_blocks import build_user_message
from reactcli.spec.context import AgentContext
from reactcli.spec.loader import join_prompt, read_named_prompt
from reactcli.spec.spec import AgentSpec
from reactcli.tools.flow import NextStep

if TYPE_CHECKING:
    from reactcli.loop.replay import ReplayResult
    from reactcli.tools.background import BackgroundProcesses


class FrontendAPI:
    """The base class of Agent.

    A user's subclass of Agent may use any name for its own attributes. So these are all methods, which an
    attribute can shadow without harm, since the library calls them only through the class.
    """

    _reactcli_session: Session

    # What the agent is made of.

    def get_spec(self) -> AgentSpec:
        return self._reactcli_session.spec

    def get_context(self) -> AgentContext:
        return self._reactcli_session.context

    def get_conversation(self) -> Conversation:
        return self._reactcli_session.conversation

    def get_steering(self) -> Steering:
        return self._reactcli_session.steering

    def get_mode(self) -> Mode:
        return self._reactcli_session.workspace.mode

    def count_running_processes(self) -> int:
        return self._reactcli_session.workspace.count_running_processes()

    def get_processes(self) -> "BackgroundProcesses":
        return self._reactcli_session.workspace.processes

    def get_tools(self) -> ToolCatalog:
        return ToolCatalog(self._reactcli_session.toolbox, self._reactcli_session.loaded_tools)

    def connect(self) -> ModelConnection:
        """Return the model. The first call checks its name and API key."""
        return self._reactcli_session.connect()

    def mask(self, text: str) -> str:
        """Return the text with every known secret hidden."""
        return self._reactcli_session.context.environment.mask(text)

    def build_message(self, text: str, files: Sequence[Attachment]) -> User:
        return build_user_message(text, files, self._reactcli_session.context.environment.secrets)

    def check_question(self, question: User) -> None:
        """Raise UsageError if the model cannot accept the question's attachments."""
        ContextBuilder(self._reactcli_session.connect().model).check_question(question)

    def list_charges(self) -> list[Charge]:
        """Return every request of the conversation. A missing cost is computed from the model's price."""
        pricing = self._reactcli_session.connect().model.pricing
        return [
            pricing.charge(charge.usage, charge.service_tier or "default")
            if charge.cost is None and charge.model == pricing.model
            else charge
            for charge in charges_in(self._reactcli_session.conversation.records)
        ]

    def estimate_used_tokens(self) -> int:
        """Return the size that the next request has before a new question is added."""
        return self._reactcli_session.build_requester().builder.estimate_tokens()

    def get_result_inputs(self, schema: AnswerSchema | None) -> ResultInputs:
        session = self._reactcli_session
        return session.get_result_inputs(schema or session.loop_config.schema)

    def digest_config(self, schema: AnswerSchema | None) -> dict[str, str]:
        """Return a digest of each part of the config that answers depend on. `eval` stores these."""
        session = self._reactcli_session
        return digest_config(session, schema or session.loop_config.schema)

    # Running tools without a model.

    def call_tool(self, call: Call, warn: Warn, deadline: Deadline | None = None) -> Observation:
        """Run one call outside the conversation. Rules, hooks and approvals apply, but the flow does not."""
        conversation = Conversation()
        conversation.add(Called(call, records_starts=True))
        run = RunContext(self._reactcli_session.toolbox, deadline or Deadline(), enforces_flow=False)

        def on_event(event: object) -> None:
            if isinstance(event, Notice):
                warn(event.text)

        run_to_end(ToolExecutor(run, conversation).run_open_calls(NextStep()), on_event)
        ((_, observation),) = conversation.list_finished_calls()
        return observation

    def replay(
        self, records: list[Record], ignored_tools: Collection[str], to_the_end: bool
    ) -> "ReplayResult":
        from reactcli.loop.replay import replay

        return replay(records, self._reactcli_session.toolbox, ignored_tools, to_the_end)

    # Changes between questions.

    def switch_model(self, model: str, base_url: str | None = None) -> None:
        session = self._reactcli_session
        session.switch_spec(session.spec.with_model(model, base_url), ModelConnector(session.context))

    def set_option(self, name: str, value: object) -> None:
        """Change a provider option, as `-o` does. None removes it."""
        session = self._reactcli_session
        session.connect()
        options = {key: old for key, old in session.spec.options.items() if key != name}
        if value is not None:
            options[name] = value
        session.switch_spec(session.spec.model_copy(update={"options": options}))

    def switch_system_prompt(self, name: str) -> None:
        session = self._reactcli_session
        session.connect()
        prompt = read_named_prompt(name, session.spec.file, session.context.warn)
        system = join_prompt(prompt, session.spec.file.config.instructions, session.spec.instructions)
        session.switch_spec(session.spec.model_copy(update={"system": system}))

    def use_row_stubs(self, stubs: Json) -> None:
        """Raises StoredResultError if the row was begun with other stubs."""
        session = self._reactcli_session
        check_has_same_stubs(stubs, session.conversation, session.context.environment.mask)
        session.workspace.stubs = build_stubs(stubs, session.conversation)

    def switch_conversation(self, path: Path | None) -> None:
        """Continue a saved conversation with this agent's model, prompt and tools. None starts a new one."""
        self._reactcli_session.switch_conversation(path)

    def undo_questions(self, count: int = 1) -> AskedQuestion:
        """Go back to before the last `count` questions, and return the earliest of them."""
        session = self._reactcli_session
        if not 0 < count <= len(session.conversation.questions):
            raise UsageError("There is no question to undo.")
        question = session.conversation.questions[-count]
        session.prepare_to_add()
        session.conversation.add(Undo(count))
        return question

    def compact(self, warn: Warn, instructions: str = "") -> Summary | None:
        """Replace the whole conversation with a summary. Return None if there is nothing to summarise."""
        session = self._reactcli_session
        session.prepare_to_add()
        notices = session.build_requester().compact_all(FrontendAPI.mask(self, instructions))
        return run_to_end(notices, lambda notice: warn(notice.text))

    def run_user_command(self, command: str, echo: Callable[[bytes], object]) -> str:
        """Run the user's own command, and tell the model. Return how the command ended, if it failed."""
        from reactcli.agent.user_command import run_user_command

        session = self._reactcli_session
        session.prepare_to_add()
        secrets = session.context.environment.secrets
        max_chars = session.loop_config.model.max_observation_chars
        with session.workspace.allow_protected_writes():
            note, ending = run_user_command(command, echo, max_chars, secrets)
        session.conversation.add(User(sanitize_surrogates(secrets.mask(note)), "note"))
        return ending
