"""The agent as a Python object."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from reactcli.core.decoding import encodable
from reactcli.core.errors import UsageError, suggest
from reactcli.core.events import Event, Result
from reactcli.core.messages import Json, Message
from reactcli.guard.approvals import Approvals, approver_from, nobody
from reactcli.history.conversation import Conversation
from reactcli.loop.run import Limits, Run
from reactcli.spec.models import ModelChoice, connect
from reactcli.spec.prompts import find_prompt, read_prompt
from reactcli.spec.registry import Registry
from reactcli.spec.settings import Settings
from reactcli.spec.toolsfile import ToolsFile, read_tools_file
from reactcli.tools.actions import actions_of
from reactcli.tools.builtin import BUILTINS
from reactcli.tools.flow import Choice, Flow
from reactcli.tools.jobs import Worker
from reactcli.tools.sources.python import from_function, tools_from
from reactcli.tools.toolbox import Toolbox


class Agent:
    """A conversation with a model that has tools. A subclass's `@action` methods are tools too.

    Args:
        model: A model as `-m` takes it. By default, the one that the command line would choose.
        tools: Functions, objects with actions, LangChain tools, built-ins' names, or a Path to a tools.toml.
        system: The system prompt's text.
        flow: For a tool, what may follow it: a list to choose from, one forced name, or None for an answer.
        start: The same, for the start of each question. None is any tool.
        allow: Tools that would ask for approval, and may run without it.
        approve: Asked about the others, with the tool's name and a preview of the call.
        options: Provider options, as `-o` takes them.
    """

    def __init__(
        self,
        model: str | None = None,
        tools: Iterable[Any] | PathLike[str] = (),
        system: str | None = None,
        flow: Mapping[str, Choice] | None = None,
        start: Choice = None,
        base_url: str | None = None,
        max_steps: int = 15,
        *,
        protocol: str = "auto",
        token_budget: int | None = None,
        timeout: float | None = None,
        allow: Collection[str] = (),
        approve: Callable[[str, str], bool] | None = None,
        options: Json | None = None,
    ) -> None:
        super().__init__()
        # Private names, so that a subclass may call its own state `model` or `tools`.
        self.__settings, self.__conversation = Settings(_log), Conversation()
        self.__limits = Limits(max_steps, token_budget, timeout)
        sources, worker = [tools] if isinstance(tools, str | PathLike) else list(tools), Worker()
        file = _tools_file([source for source in sources if isinstance(source, str | PathLike)])
        self.__registry = Registry(file, self.__settings)
        try:
            listed = [from_function(method, marked) for method, marked in actions_of(self)]
            listed += [
                tool for each in sources if not isinstance(each, str | PathLike) for tool in tools_from(each)
            ]
            listed += self.__registry.tools(worker)
            order = self.__registry.flow(listed) if flow is None and start is None else Flow.of(start, flow)
            order.check_names([*(tool.name for tool in listed), *self.__registry.unavailable], "")
            approvals = Approvals(
                tools=[allow] if isinstance(allow, str) else allow,
                ask=approver_from(approve) if approve else nobody,
            )
            self.__toolbox = Toolbox(listed, order, approvals, self.__settings.secrets, worker)
            self.__system = read_prompt(find_prompt(None, file), _log) if system is None else system
        except BaseException:
            self.__registry.close()
            raise
        for name, reason in self.__registry.unavailable.items():
            _log(f"{name} is not offered: it {reason}.")
        # Not before the first question: a subclass named in tools.toml only lends its actions.
        choice = ModelChoice(model, base_url, protocol, options or {})
        self.__connect = cache(partial(connect, choice, self.__settings, file, _log))

    def __call__(self, question: str) -> Result:
        """Ask, and wait for the end. A failed run is a Result too: see its `status`."""
        events = Agent.stream(self, question)  # a subclass may have an action of that name
        (result,) = (event for event in events if isinstance(event, Result))
        return result

    def stream(self, question: str) -> Iterator[Event]:
        """Ask, and get each event as it happens. The last is the Result."""
        if not question.strip():
            raise UsageError("The question is empty.")
        model = self.__connect().model
        run = Run(
            encodable(question), model, self.__toolbox, self.__conversation, self.__system, self.__limits
        )
        return run.events()

    @property
    def messages(self) -> list[Message]:
        """The conversation so far, which the next call continues. Clear it to start afresh."""
        return self.__conversation.messages

    def close(self) -> None:
        """End the MCP servers, if a tools.toml started any."""
        self.__toolbox.close()
        self.__registry.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _tools_file(named: list[str | PathLike[str]]) -> ToolsFile:
    paths = [Path(each) for each in named if not isinstance(each, str) or each.endswith(".toml")]
    names = [each for each in named if isinstance(each, str) and not each.endswith(".toml")]
    for name in set(names) - set(BUILTINS):
        raise UsageError(f"{name!r} is not a built-in tool. {suggest(name, BUILTINS)}")
    if len(paths) > 1:
        raise UsageError("An agent takes one tools.toml.")
    file = read_tools_file(paths[0], _log) if paths else ToolsFile()
    return replace(file, data=file.data | {"tools": {name: {} for name in names} | file.tools})


def _log(warning: str) -> None:
    logging.getLogger("reactcli").warning(warning)
