"""Running one tool of a tools.toml in this process."""

from reactcli import Agent
from reactcli.core.messages import Call, Observation
from reactcli.spec.context import AgentContext
from reactcli.spec.loader import FileChoice, load_spec
from tests.support.command import write


def open_tools(cleanup, toml, context=None):
    """A function from a call to its Observation. Without a `context`, every call is approved."""
    choice, given = FileChoice(write("tools.toml", toml), is_named=True), {"yes": not context}
    context = context or AgentContext()
    session = cleanup.enter_context(Agent.from_spec(load_spec(given, context, choice), context)).session()

    def use(tool, /, **arguments):
        events = session.toolbox.run([Call(tool, arguments)])
        return next(each for each in events if isinstance(each, Observation))

    use.names, use.unavailable = list(session.toolbox.tools), session.loaded_tools.unavailable
    return use


def square(n: int) -> int:
    """Square a number."""
    return n * n


def observations(result):
    return [made.observation for step in result.steps for made in step.calls]
