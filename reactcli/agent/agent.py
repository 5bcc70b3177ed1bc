"""The agent as a Python object."""

import logging
from collections.abc import (
    AsyncGenerator,
    Callable,
    Collection,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import aclosing
from os import PathLike
from pathlib import Path
from typing import Any, Literal, ParamSpec, Self, TypeVar

from reactcli.agent import arguments, dumps
from reactcli.agent.arguments import Calls, File
from reactcli.agent.attachments import FileInput, read_files
from reactcli.agent.frontend_api import FrontendAPI
from reactcli.agent.run_lock import RunLock
from reactcli.agent.session import Session, Task
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.events import Event, Result
from reactcli.core.messages import Json, Message, PendingCall, User
from reactcli.core.stubs import Stubs
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.approval_requests import build_approver, no_approver
from reactcli.guard.modes import Mode, parse_mode
from reactcli.history import lookup
from reactcli.loop.run import Run
from reactcli.loop.schema import AnswerSchema
from reactcli.media.file_blocks import build_user_message
from reactcli.models.scripted import SCRIPTED_MODEL_NAME, ScriptedModel
from reactcli.spec.context import AgentContext
from reactcli.spec.environment import Environment
from reactcli.spec.loader import load_spec
from reactcli.spec.spec import AgentSpec
from reactcli.tools.actions import find_actions
from reactcli.tools.flow import StepChoice
from reactcli.tools.registry import OPTIONAL_PREFIX
from reactcli.tools.stubs import KnownTools

Files = Iterable[FileInput] | FileInput
HookFunction = Callable[..., object]
# `restore=None` is the start of a conversation that the program keeps itself, so `defer` must not save it.
_NOT_GIVEN: Any = object()
P = ParamSpec("P")
AgentT = TypeVar("AgentT", bound="Agent")


class Agent(FrontendAPI):
    """A conversation with a model that has tools. A subclass's `@action` methods are tools too.

    Args:
        model: The model, as for `-m`. Defaults to the one that the command line would choose.
            A test can pass a `reactcli.testing.ScriptedModel`.
        tools: Functions, objects with actions, LangChain tools, names of built-ins, or a tools.toml.
        system: The text of the system prompt.
        instructions: Text to add to the system prompt, after any instructions of the agent file.
        flow: What may follow each tool: a list to choose from, one forced name, or None for an answer.
        start: The same for the start of each question, except that None allows any tool.
        allow: Rules for the calls that run without approval, such as "shell" or "shell(pytest *)".
        deny: Rules for the calls that never run.
        sandbox: Run `shell` and command tools in the operating system's sandbox.
        mode: "plan" refuses the tools that have side effects, "ask" is the default, and "auto" runs
            commands and edits in the sandbox without asking.
        no_context: Do not load AGENTS.md or skills.
        approve: Called with a tool's name and a preview when a call needs approval. It may be async.
            True approves the call, and a string denies it with that reason.
        hooks: A function, or a list of functions, for any of the events "before_call", "after_call",
            "before_answer" and "on_wait". They run after the hooks of the agent file.
        check: A shell command, or a list of them, that must succeed before an answer is accepted.
        stubs: Fixed results by the name of a tool, which then never runs, as in a row of `eval`.
        defer: Pause at a call that needs approval, with the status `waiting`, until `approve` or `deny`.
        key: An idempotency key. Asking again with it returns the stored result, or resumes the run.
        max_cost: The cost limit for a question, in USD.
        retries: How often a request is retried after a transient error.
        options: Provider options, as for `-o`.
        api_key: The API key for `model`, instead of the one in the environment.
        save: Save the conversation in history.
        resume: The full id of a saved conversation to continue, or a job's key.
        restore: What `dump` returned, to continue that conversation, or None to start one.
        record: Also write the conversation to this file, for `reactcli replay`.
        agent: The name or path of an agent file, which supplies whatever the other arguments leave open.
    """

    # A subclass may use any name for its own state and actions. So the state here has names that cannot
    # clash, and the methods call each other through the class.

    def __init__(
        self,
        model: str | ScriptedModel | None = None,
        tools: Iterable[Any] | PathLike[str] = (),
        system: str | None = None,
        flow: Mapping[str, StepChoice] | None = None,
        start: StepChoice = None,
        base_url: str | None = None,
        max_steps: int | None = None,
        *,
        instructions: str | None = None,
        protocol: Literal["auto", "native", "text"] | None = None,
        token_budget: int | None = None,
        max_cost: float | None = None,
        timeout: float | None = None,
        retries: int | None = None,
        allow: Collection[str] = (),
        deny: Collection[str] = (),
        sandbox: bool | None = None,
        mode: Mode | None = None,
        no_context: bool | None = None,
        approve: Callable[[str, str], object] | None = None,
        hooks: Mapping[str, HookFunction | Sequence[HookFunction]] | None = None,
        check: str | Sequence[str] = (),
        stubs: Mapping[str, Any] | None = None,
        defer: bool | None = None,
        key: str | None = None,
        options: Json | None = None,
        api_key: str | None = None,
        save: bool | None = None,
        resume: str | None = None,
        restore: Json | None = _NOT_GIVEN,
        record: File | None = None,
        agent: File | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in AgentSpec.model_fields}
        super().__init__()
        file_choice, extra_tools = arguments.split_tools(tools, agent)
        if any(find_actions(self)):
            extra_tools.insert(0, self)
        given["extra_tools"] = extra_tools
        given["allow"] = arguments.to_list(allow)
        given["deny"] = arguments.to_list(deny)
        given["check"] = arguments.to_list(check)
        if isinstance(model, ScriptedModel):
            given |= {"model": SCRIPTED_MODEL_NAME, "scripted_model": model}
        if stubs is not None:
            given["stubs"] = arguments.convert_stubs(stubs)
        if resume is not None:
            given["resume"] = lookup.find_exact(resume)
        if restore is _NOT_GIVEN:
            given["restore"] = None
        if save is None and (key or resume or (defer and restore is _NOT_GIVEN)):
            given["save"] = True
        approver = build_approver(approve) if approve else no_approver
        context = AgentContext(Environment(_log_warning), _log_warning, approve=approver)
        self.__attach(Session(load_spec(given, context, file_choice), context))
        if stubs:
            self.__check_stubs()
        for name, reason in self._reactcli_session.loaded_tools.unavailable.items():
            if not reason.startswith(OPTIONAL_PREFIX):
                _log_warning(f"{name} is not offered: it {reason}")

    @classmethod
    def load(cls: Callable[P, AgentT], agent: File, /, *args: P.args, **keywords: P.kwargs) -> AgentT:
        """Load an agent file by its path, or by its name as `-a` does. Keywords override the file.

        The annotations make a type checker use the class's constructor for the keywords.
        """
        if "agent" in keywords:
            raise TypeError("load() got multiple values for argument 'agent'")
        keywords["agent"] = agent
        return cls(*args, **keywords)

    @classmethod
    def from_spec(
        cls,
        spec: AgentSpec,
        context: AgentContext,
        share_from: "Agent | None" = None,
        row: Path | None = None,
    ) -> Self:
        """For front ends. The new agent shares the loaded code and servers of `share_from`, but no state."""
        agent = cls.__new__(cls)
        agent.__attach(Session(spec, context, share_from._reactcli_session if share_from else None, row))
        return agent

    def __check_stubs(self) -> None:
        session = self._reactcli_session
        known = KnownTools()
        FrontendAPI.get_tools(self).add_to(known)
        try:
            known.check_stubs(Stubs(session.spec.stubs))
        except UsageError:
            session.close()
            raise

    def __attach(self, session: Session) -> None:
        self._reactcli_session = session
        self.__run_lock = RunLock()

    def __call__(self, question: str, *, files: Files = (), schema: Any = None) -> Result:
        """Ask a question, and wait for the result. A failed run is a Result too: see its `status`.

        Args:
            files: Files, directories or globs to attach, or a file's bytes: text, images and documents.
                "@server:uri" is a resource of an MCP server.
            schema: A pydantic model, another type, or a JSON Schema. `result.value` is the parsed answer.
        """
        return _get_result(self.__events(question, files, schema, Deadline()))

    def stream(self, question: str, *, files: Files = (), schema: Any = None) -> Iterator[Event]:
        """Ask a question, and yield each event as it happens. The last one is the Result."""
        events = self.__events(question, files, schema, Deadline())
        self._reactcli_session.connect()  # so that an error in the setup is raised here
        return events

    async def acall(self, question: str, *, files: Files = (), schema: Any = None) -> Result:
        """Ask a question from async code. Cancelling the task stops the run."""
        return await _await_result(Agent.astream(self, question, files=files, schema=schema))

    def astream(self, question: str, *, files: Files = (), schema: Any = None) -> AsyncGenerator[Event, None]:
        """`stream`, from async code. Leaving the loop stops the run."""
        return self.__async_events(question, files, schema)

    def approve(self, call: Calls = None, *, schema: Any = None) -> Result:
        """Run the waiting calls, or those with these ids, and resume the run."""
        return _get_result(self.__events(arguments.build_approval(call), (), schema, Deadline()))

    def deny(self, call: Calls = None, *, reason: str = "", schema: Any = None) -> Result:
        """Deny the waiting calls, or those with these ids, and resume the run."""
        return _get_result(self.__events(arguments.build_denial(call, reason), (), schema, Deadline()))

    def carry_on(self, *, schema: Any = None) -> Result:
        """Resume the unfinished question from its last step. A paused run returns its `pending` again."""
        return _get_result(self.__events(None, (), schema, Deadline()))

    async def aapprove(self, call: Calls = None, *, schema: Any = None) -> Result:
        """`approve`, from async code."""
        return await _await_result(self.__async_events(arguments.build_approval(call), (), schema))

    async def adeny(self, call: Calls = None, *, reason: str = "", schema: Any = None) -> Result:
        """`deny`, from async code."""
        return await _await_result(self.__async_events(arguments.build_denial(call, reason), (), schema))

    async def acarry_on(self, *, schema: Any = None) -> Result:
        """`carry_on`, from async code."""
        return await _await_result(self.__async_events(None, (), schema))

    def steer(self, line: str) -> None:
        """Send the model a message at its next step. Any thread may call this."""
        if line.strip():
            self._reactcli_session.steering.messages.append(User(sanitize_surrogates(line)))

    def set_mode(self, mode: Mode) -> None:
        """Switch to "plan", "ask" or "auto". Any thread may call this, and it applies from the next call."""
        self._reactcli_session.set_mode(parse_mode(mode))

    def watch(
        self,
        task: Task | str,
        on_event: Callable[[Event], object],
        schema: Any = None,
        deadline: Deadline | None = None,
        files: Files = (),
    ) -> Result:
        """For front ends: run a task, and pass each event to `on_event`. Ctrl-C gives a Result too."""
        run = self.__start_run(task, arguments.to_list(files), schema, deadline or Deadline())
        return run.watch(on_event)

    def __events(
        self, task: Task | str, files: Files, schema: Any, deadline: Deadline
    ) -> Generator[Event, None, None]:
        paths = arguments.to_list(files)
        if isinstance(task, str) and not (task.strip() or paths):
            raise UsageError("The question is empty.")
        return self.__run_lock.run_exclusively(
            lambda: self.__start_run(task, paths, schema, deadline), deadline
        )

    def __async_events(self, task: Task | str, files: Files, schema: Any) -> AsyncGenerator[Event, None]:
        from reactcli.agent.async_bridge import to_async_stream

        deadline = Deadline()
        return to_async_stream(self.__events(task, files, schema, deadline), deadline)

    def __start_run(
        self, task: Task | str, files: Iterable[FileInput], schema: Any, deadline: Deadline
    ) -> Run:
        session = self._reactcli_session
        if isinstance(task, str):
            attachments = read_files(files, session.context.warn, session.loaded_tools.servers)
            task = build_user_message(task, attachments, session.context.environment.secrets)
        answer_schema = None if schema is None else AnswerSchema.from_source(schema)
        return session.start_run(task, answer_schema, deadline)

    @property
    def messages(self) -> list[Message]:
        """The conversation so far, which the next question continues. Clear it to start a new one."""
        return self._reactcli_session.conversation.messages

    def list_pending(self) -> list[PendingCall]:
        """Return the calls that wait for approval, without resuming the run."""
        return self._reactcli_session.conversation.pending

    def dump(self) -> Json:
        """Return the conversation as JSON data, with its waiting calls and attachments, for `restore`."""
        session = self._reactcli_session
        return dumps.dump(session.conversation, session.context.environment.mask)

    def close(self) -> None:
        """End its servers and background processes, remove the tools' variables, and close the journal."""
        self._reactcli_session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)  # a server may take seconds to stop


def _get_result(events: Iterable[Event]) -> Result:
    (result,) = (event for event in events if isinstance(event, Result))
    return result


async def _await_result(stream: AsyncGenerator[Event, None]) -> Result:
    async with aclosing(stream) as events:
        return _get_result([event async for event in events if isinstance(event, Result)])


def _log_warning(warning: str) -> None:
    logging.getLogger("reactcli").warning(warning)
