"""Running one tool of a tools.toml in this process."""

from reactcli import Agent
from reactcli.core.errors import ignore_warning
from reactcli.core.messages import Call
from reactcli.spec.context import AgentContext
from reactcli.spec.loader import FileChoice, load_spec
from tests.support.command import write


def open_tools(cleanup, toml, context=None):
    """A function from a call to its Observation. Without a `context`, every call is approved."""
    choice, given = FileChoice(write("tools.toml", toml), is_named=True), {"yes": not context}
    context = context or AgentContext()
    agent = cleanup.enter_context(Agent.from_spec(load_spec(given, context, choice), context))

    def use(tool, /, **arguments):
        return agent.call_tool(Call(tool, arguments), ignore_warning)

    use.names = list(agent.get_tools().by_name)
    use.unavailable = agent.get_tools().unavailable
    return use


def square(n: int) -> int:
    """Square a number."""
    return n * n


def observations(result):
    return [made.observation for step in result.steps for made in step.calls]
