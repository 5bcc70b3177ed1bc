"""A chat's agent, screen and running totals, which the REPL and its slash commands share."""

import sys

from rich.text import Text

from reactcli.agent import Agent
from reactcli.agent.session import Session
from reactcli.core.messages import Usage
from reactcli.models.prices import add_costs, show_cost
from reactcli.ui import panels
from reactcli.ui.plain import safe, stdout
from reactcli.ui.trace import Trace


class Chat:
    def __init__(self, agent: Agent) -> None:
        self.agent, self._out = agent, stdout()
        # When stdout is piped it gets the answers alone, as with `ask`.
        self.console = panels.make_console(self._out.stream if self._out.is_terminal else sys.stderr)
        self.reset()

    @property
    def session(self) -> Session:
        return self.agent.session()

    def reset(self) -> None:
        self.usage = Usage()
        self.cost: float | None = 0.0
        self.last_asked: str | None = None

    def close(self) -> None:
        self.agent.close()

    def ask(self, question: str) -> int:
        """Show the steps and the answer. Gives the exit code."""
        self.last_asked = question
        with Trace(self.console, fold_hint="; /last shows all") as trace:
            result = self.agent.watch(question, trace.show)
        if result.answer is None:
            self.complain(result.error or "")
        elif self._out.is_terminal:
            self.console.print(panels.markdown(result.answer))
        else:
            self._out.line(result.answer.rstrip("\n"))
        cost = self.count(result.usage_by_model)
        trace.conclude(result, show_cost(cost) if cost else None)
        self.console.print()
        if result.exit_code in (129, 143):  # SIGHUP or SIGTERM, which end more than the question
            raise SystemExit(result.exit_code)
        return result.exit_code

    def count(self, usage_by_model: dict[str, Usage]) -> float | None:
        """Add to the totals, and give the cost of this part."""
        cost = self.session.cost(usage_by_model)
        self.usage = sum(usage_by_model.values(), self.usage)
        self.cost = add_costs(self.cost, cost)
        return cost

    def say(self, text: str) -> None:
        self.console.print(Text(safe(text), "dim"))

    def complain(self, text: str) -> None:
        self.console.print(Text(safe(self.session.context.settings.mask(text)), "red"))

    def load_embedded_model(self) -> None:
        """It loads in the open, since it may have a download to show."""
        connection = self.session.connect()
        if connection.access is None:
            self.say(f"Loading {connection.name.name or 'the embedded model'}…")
            connection.model.load()
