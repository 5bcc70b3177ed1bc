"""What one question may spend, and what it has spent."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.deadline import Deadline
from reactcli.core.errors import LimitError
from reactcli.core.messages import Usage


@dataclass(frozen=True)
class Limits:
    steps: int = 15
    tokens: float | None = None
    seconds: float | None = None
    file: Path | None = None  # a sub-agent's, since no flag reaches its own limits

    def remedy(self, key: str) -> str:
        if self.file:
            return f"raise it with {key} in {self.file.name}"
        return f"raise it with --{key.replace('_', '-')}"


class Budget:
    """A sub-agent's budget lies `within` its caller's: what it spends counts against both."""

    def __init__(
        self, limits: Limits, within: "Budget | Deadline | None", go_on: Callable[[int], bool]
    ) -> None:
        self._limits = limits
        self._steps, self._allowed_steps = 0, limits.steps
        self._go_on: Callable[[int], bool] | None = go_on
        self.usage = Usage()
        self.usage_by_model: dict[str, Usage] = {}
        self._budgets = [self]
        if isinstance(within, Budget):
            self._budgets += within._budgets
            within = within.deadline
        self.deadline: Deadline = Deadline(limits.seconds, within)

    def spend(self, model: str, usage: Usage, steps: int = 0) -> None:
        for budget in self._budgets:
            budget._steps += steps
            budget.usage += usage
            budget.usage_by_model[model] = budget.usage_by_model.get(model, Usage()) + usage

    @property
    def tokens_left(self) -> int | None:
        capped = [(each._limits.tokens, each.usage.total) for each in self._budgets]
        left = [int(min(limit - spent, 1e18)) for limit, spent in capped if limit is not None]
        return min(left, default=None)

    def check(self) -> None:
        """Raise if there is nothing left for another request."""
        self.deadline.check()
        for budget in self._budgets:
            budget._check_steps()
        self.check_tokens()

    def _check_steps(self) -> None:
        if self._steps < self._allowed_steps:
            return
        if self._go_on and self._go_on(self._steps):
            self._allowed_steps += self._limits.steps
            return
        self._go_on = None  # nobody is asked twice
        remedy = self._limits.remedy("max_steps")
        raise LimitError(f"Stopped at the limit of {self._allowed_steps} steps; {remedy}.")

    def check_tokens(self) -> None:
        for budget in self._budgets:
            tokens = budget._limits.tokens
            if tokens is not None and budget.usage.total >= tokens:
                remedy = budget._limits.remedy("token_budget")
                raise LimitError(f"Stopped at the budget of {tokens} tokens; {remedy}.")
