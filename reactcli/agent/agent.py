"""The agent as a Python object."""

import logging
from collections.abc import AsyncGenerator, Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import aclosing
from os import PathLike
from pathlib import Path
from typing import Any, Self

from reactcli.agent.attachments import read_files
from reactcli.agent.resume import Decision
from reactcli.agent.run_lock import RunLock
from reactcli.agent.session import Session, Task
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError
from reactcli.core.events import Event, Result
from reactcli.core.messages import Json, Message, PendingCall, User
from reactcli.core.text_encoding import sanitize_surrogates
from reactcli.guard.approvals import ApprovalResponse, build_approver, no_approver
from reactcli.history import store
from reactcli.loop.run import Run
from reactcli.loop.schema import AnswerSchema
from reactcli.media.file_blocks import build_user_message
from reactcli.spec.context import AgentContext
from reactcli.spec.environment import Environment
from reactcli.spec.loader import FileChoice, load_spec
from reactcli.spec.spec import AgentSpec
from reactcli.tools.actions import find_actions
from reactcli.tools.flow import StepChoice

File = str | PathLike[str]
Files = Iterable[File] | File
Calls = Iterable[str | PendingCall] | str | PendingCall | None


class Agent:
    """A conversation with a model that has tools. A subclass's `@action` methods are tools too.

    Args:
        model: A model as `-m` takes it. By default, the one that the command line would choose.
        tools: Functions, objects with actions, LangChain tools, built-ins' names, or a Path to a tools.toml.
        system: The system prompt's text.
        flow: For a tool, what may follow it: a list to choose from, one forced name, or None for an answer.
        start: The same, for the start of each question. None is any tool.
        allow: Rules for the calls that run without approval, such as "shell" or "shell(pytest *)".
        deny: Rules for the calls that never run.
        sandbox: Run `shell` and command tools in the operating system's sandbox.
        no_context: Leave out AGENTS.md and skills.
        approve: Asked about a call that needs approval, with the tool's name and a preview of the call.
            It may be async. True approves, and a string denies with that reason.
        defer: Pause at a call that needs approval, with the status `waiting`, until `approve` or `deny`.
        key: Names the job. Asked again under it, a question gives its stored result, or goes on.
        max_cost: The most that a question may cost, in usd.
        retries: How often a request is tried again after a passing fault.
        options: Provider options, as `-o` takes them.
        api_key: The key for `model`, in place of the one in the environment.
        save: Keep the conversation in history, as a chat is kept.
        resume: The whole id of a saved conversation to continue.
        record: Also write the conversation to this file, for `reactcli replay`.
        agent: The name or path of an agent file, which gives what the other arguments leave open.
    """

    # A subclass may use any name for its own state and actions. So the state here has private names, and
    # the methods call each other through the class.

    def __init__(
        self,
        model: str | None = None,
        tools: Iterable[Any] | PathLike[str] = (),
        system: str | None = None,
        flow: Mapping[str, StepChoice] | None = None,
        start: StepChoice = None,
        base_url: str | None = None,
        max_steps: int | None = None,
        *,
        protocol: str | None = None,
        token_budget: int | None = None,
        max_cost: float | None = None,
        timeout: float | None = None,
        retries: int | None = None,
        allow: Collection[str] = (),
        deny: Collection[str] = (),
        sandbox: bool | None = None,
        no_context: bool | None = None,
        approve: Callable[[str, str], object] | None = None,
        defer: bool | None = None,
        key: str | None = None,
        options: Json | None = None,
        api_key: str | None = None,
        save: bool | None = None,
        resume: str | None = None,
        record: File | None = None,
        agent: File | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in AgentSpec.model_fields}
        super().__init__()
        choice, extra_tools = _split_tools(tools, agent)
        if any(find_actions(self)):
            extra_tools.insert(0, self)
        given["extra_tools"] = extra_tools
        given["allow"], given["deny"] = _listed(allow), _listed(deny)
        if resume is not None:
            given["resume"] = store.find_exact(resume)
        if save is None and (defer or key or resume):
            given["save"] = True
        context = AgentContext(
            Environment(_log), _log, approve=build_approver(approve) if approve else no_approver
        )
        self.__begin(Session(load_spec(given, context, choice), context))
        for name, reason in self.__session.loaded_tools.unavailable.items():
            _log(f"{name} is not offered: it {reason}")

    @classmethod
    def load(cls, agent: File, /, **keywords: Any) -> Self:
        """The agent of a name, found as `-a` finds it, or of a path. Keywords override its file."""
        return cls(agent=agent, **keywords)

    @classmethod
    def from_spec(
        cls,
        spec: AgentSpec,
        context: AgentContext,
        share_from: "Agent | None" = None,
        row: Path | None = None,
    ) -> Self:
        """For front ends. With `beside`, the new agent shares that one's code and servers, and no state."""
        agent = cls.__new__(cls)
        agent.__begin(Session(spec, context, share_from.__session if share_from else None, row))
        return agent

    def __begin(self, session: Session) -> None:
        self.__session, self.__turns = session, RunLock()

    def session(self) -> Session:
        """For front ends: the spec, the model, the tools and the conversation."""
        return self.__session

    def __call__(self, question: str, *, files: Files = (), schema: Any = None) -> Result:
        """Ask, and wait for the end. A failed run is a Result too: see its `status`.

        Args:
            files: Files, folders or globs that go with the question: text, images and documents.
                "@server:uri" is a resource of an MCP server.
            schema: A pydantic model, another type, or a JSON Schema. `result.value` is the answer as that.
        """
        return _result_of(self.__events(question, files, schema, Deadline()))

    def stream(self, question: str, *, files: Files = (), schema: Any = None) -> Iterator[Event]:
        """Ask, and get each event as it happens. The last is the Result."""
        events = self.__events(question, files, schema, Deadline())
        self.__session.connect()  # so that a mistake in the set-up is raised here
        return events

    async def acall(self, question: str, *, files: Files = (), schema: Any = None) -> Result:
        """Ask from async code. Cancelling the task stops the run."""
        return await _awaited_result_of(Agent.astream(self, question, files=files, schema=schema))

    def astream(self, question: str, *, files: Files = (), schema: Any = None) -> AsyncGenerator[Event, None]:
        """Ask from async code, and get each event as it happens. Leaving the loop stops the run."""
        return self.__async_events(question, files, schema)

    def approve(self, call: Calls = None, *, schema: Any = None) -> Result:
        """Run the calls that wait, or those of these ids, and go on."""
        return _result_of(self.__events(_approval(call), (), schema, Deadline()))

    def deny(self, call: Calls = None, *, reason: str = "", schema: Any = None) -> Result:
        """Tell the model that the calls that wait, or those of these ids, are denied, and go on."""
        return _result_of(self.__events(_denial(call, reason), (), schema, Deadline()))

    def carry_on(self, *, schema: Any = None) -> Result:
        """Go on with the last question from its last step. One that waits gives its `pending` again."""
        return _result_of(self.__events(None, (), schema, Deadline()))

    async def aapprove(self, call: Calls = None, *, schema: Any = None) -> Result:
        """`approve`, from async code."""
        return await _awaited_result_of(self.__async_events(_approval(call), (), schema))

    async def adeny(self, call: Calls = None, *, reason: str = "", schema: Any = None) -> Result:
        """`deny`, from async code."""
        return await _awaited_result_of(self.__async_events(_denial(call, reason), (), schema))

    async def acarry_on(self, *, schema: Any = None) -> Result:
        """`carry_on`, from async code."""
        return await _awaited_result_of(self.__async_events(None, (), schema))

    def steer(self, line: str) -> None:
        """From any thread: give the model a line at its next step."""
        if line.strip():
            self.__session.steering.messages.append(User(sanitize_surrogates(line)))

    def watch(
        self,
        task: Task | str,
        show: Callable[[Event], object],
        schema: Any = None,
        stop: Deadline | None = None,
        files: Files = (),
    ) -> Result:
        """For front ends: ask, and pass each event to `show`. Ctrl-C gives a Result too."""
        return self.__start(task, _listed(files), schema, stop or Deadline()).watch(show)

    def __events(
        self, task: Task | str, files: Files, schema: Any, stop: Deadline
    ) -> Generator[Event, None, None]:
        paths = _listed(files)
        if isinstance(task, str) and not (task.strip() or paths):
            raise UsageError("The question is empty.")
        return self.__turns.run_exclusively(lambda: self.__start(task, paths, schema, stop), stop)

    def __async_events(self, task: Task | str, files: Files, schema: Any) -> AsyncGenerator[Event, None]:
        from reactcli.agent.async_bridge import to_async_stream

        stop = Deadline()
        return to_async_stream(self.__events(task, files, schema, stop), stop)

    def __start(self, task: Task | str, files: Iterable[File], schema: Any, stop: Deadline) -> Run:
        if isinstance(task, str):
            context, servers = self.__session.context, self.__session.loaded_tools.servers
            task = build_user_message(
                task, read_files(files, context.warn, servers), context.environment.secrets
            )
        answer_schema = None if schema is None else AnswerSchema.from_source(schema)
        return self.__session.start(task, answer_schema, stop)

    @property
    def messages(self) -> list[Message]:
        """The conversation so far, which the next call continues. Clear it to start afresh."""
        return self.__session.conversation.messages

    def close(self) -> None:
        """End the MCP servers, take the tools' variables out of the environment, and close the saved file."""
        self.__session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)  # a server may take seconds to end


def _result_of(events: Iterable[Event]) -> Result:
    (result,) = (event for event in events if isinstance(event, Result))
    return result


async def _awaited_result_of(stream: AsyncGenerator[Event, None]) -> Result:
    async with aclosing(stream) as events:
        return _result_of([event async for event in events if isinstance(event, Result)])


def _approval(calls: Calls) -> Decision:
    return Decision(ApprovalResponse(True), _ids(calls))


def _denial(calls: Calls, reason: str) -> Decision:
    return Decision(ApprovalResponse(False, reason=sanitize_surrogates(reason)), _ids(calls))


def _ids(calls: Calls) -> list[str] | None:
    """None is all. An empty list is none, so that a filter that lets nothing through approves nothing."""
    if calls is None:
        return None
    ids = [call.id if isinstance(call, PendingCall) else call for call in _listed(calls)]
    if isinstance(calls, Mapping) or not all(isinstance(each, str) for each in ids):
        raise UsageError("Name a call by its `id`, or by its item of `result.pending`.")
    return ids


def _listed(given: Any) -> list[Any]:
    """One name, path or call stands for a list of one."""
    return [given] if isinstance(given, str | PathLike | PendingCall) else list(given or ())


def _split_tools(tools: Any, agent: File | None) -> tuple[FileChoice | None, list[Any]]:
    """The agent file, and the tools beside it."""
    choices, others = [], []
    if agent is not None:
        choices.append(FileChoice.from_agent(agent))
    for each in _listed(tools):
        if isinstance(each, PathLike) or (isinstance(each, str) and each.endswith(".toml")):
            choices.append(FileChoice(Path(each), is_named=True))
        else:
            others.append(each)
    if len(choices) > 1:
        raise UsageError("An agent takes one tools.toml or agent file. To build on another, use `extends`.")
    return next(iter(choices), None), others


def _log(warning: str) -> None:
    logging.getLogger("reactcli").warning(warning)
