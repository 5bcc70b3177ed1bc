"""What one question may spend, and what it has spent."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.cost_budget import CostBudget
from reactcli.core.deadline import Deadline
from reactcli.core.errors import LimitError
from reactcli.core.messages import Usage
from reactcli.core.prices import Charge, sum_known_costs


@dataclass(frozen=True)
class Limits:
    steps: int = 15
    tokens: float | None = None
    seconds: float | None = None
    usd: float | None = None
    spent: float = 0.0  # of that, before the question
    shared_cost_budget: CostBudget | None = None  # one that is shared with other questions
    file: Path | None = None  # a sub-agent's, since no flag reaches its own limits

    def remedy(self, key: str) -> str:
        if self.file:
            return f"raise it with {key} in {self.file.name}"
        return f"raise it with --{key.replace('_', '-')}"


class Budget:
    """A sub-agent's budget lies `within` its caller's: what it spends counts against both."""

    def __init__(
        self,
        limits: Limits,
        within: "Budget | Deadline | None" = None,
        go_on: Callable[[int], bool] | None = None,
    ) -> None:
        self._limits = limits
        self._steps, self._allowed_steps = 0, limits.steps
        self._go_on = go_on
        self.usage = Usage()
        self.charges: list[Charge] = []
        self.cost_budget: CostBudget | None = limits.shared_cost_budget
        self._budgets = [self]
        if isinstance(within, Budget):
            self._budgets += within._budgets
            self.cost_budget, within = within.cost_budget, within.deadline
        if limits.usd is not None:
            self.cost_budget = CostBudget(limits.usd, limits.remedy("max_cost"), self.cost_budget)
            self.cost_budget.spent = limits.spent
        self.deadline: Deadline = Deadline(limits.seconds, within)

    def spend(self, charge: Charge, steps: int = 0) -> None:
        """Count a request. The purse has paid for it already."""
        for budget in self._budgets:
            budget._steps += steps
            budget.usage += charge.usage
            budget.charges.append(charge)

    def recall(self, charges: Iterable[Charge], steps: int) -> None:
        """Count what the question had spent before it was carried on. Those around it recall their own."""
        self.charges, self._steps = list(charges), steps
        self.usage = sum((charge.usage for charge in self.charges), Usage())
        if self.cost_budget and self._limits.usd is not None:
            self.cost_budget.spent += sum_known_costs(self.charges)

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
        self.check_spending()

    def _check_steps(self) -> None:
        if self._steps < self._allowed_steps:
            return
        if self._go_on and self._go_on(self._steps):
            self._allowed_steps += self._limits.steps
            return
        self._go_on = None  # nobody is asked twice
        remedy = self._limits.remedy("max_steps")
        raise LimitError(f"Stopped at the limit of {self._allowed_steps} steps; {remedy}.")

    def check_spending(self) -> None:
        if self.cost_budget:
            self.cost_budget.check()
        for budget in self._budgets:
            tokens = budget._limits.tokens
            if tokens is not None and budget.usage.total >= tokens:
                remedy = budget._limits.remedy("token_budget")
                raise LimitError(f"Stopped at the budget of {tokens} tokens; {remedy}.")
