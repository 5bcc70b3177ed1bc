"""Enforces a question's limits on steps, tokens and time. `models/cost_limit.py` enforces the cost limit."""

import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reactcli.core.concurrency import call_on_run_thread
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
    usd_already_spent: float = 0.0  # by earlier attempts at the same job
    shared_cost_budget: CostBudget | None = None  # shared with other questions, as in a batch
    file: Path | None = None  # the agent file of a sub-agent, whose limits no flag can change

    def format_remedy(self, key: str) -> str:
        if self.file:
            return f"raise it with {key} in {self.file.name}"
        return f"raise it with --{key.replace('_', '-')}"


class Budget:
    """What one run has spent. A sub-agent's spending also counts against the budgets of its ancestors."""

    def __init__(
        self,
        limits: Limits,
        deadline: Deadline | None = None,
        parent: "Budget | None" = None,
        confirm_more_steps: Callable[[int], bool] | None = None,
    ) -> None:
        self.deadline = Deadline(limits.seconds, deadline)
        self.charges: list[Charge] = []
        self.usage = Usage()
        self.cost_budget: CostBudget | None = parent.cost_budget if parent else limits.shared_cost_budget
        if limits.usd is not None:
            self.cost_budget = CostBudget(limits.usd, limits.format_remedy("max_cost"), self.cost_budget)
            self.cost_budget.spent = limits.usd_already_spent
        self._limits = limits
        self._steps = 0
        self._max_steps = limits.steps
        self._confirm_more_steps = confirm_more_steps
        self._chain: list[Budget] = [self, *parent._chain] if parent else [self]
        # Parallel sub-agents share these. The step lock is separate because it is held during a prompt.
        self._step_lock: threading.RLock = parent._step_lock if parent else threading.RLock()
        self._usage_lock: threading.Lock = parent._usage_lock if parent else threading.Lock()

    def restore(self, charges: Iterable[Charge], steps: int) -> None:
        """Count what the question spent before it was resumed. Each ancestor restores its own total."""
        self.charges = list(charges)
        self.usage = sum((charge.usage for charge in self.charges), Usage())
        self._steps = steps
        if self.cost_budget and self._limits.usd is not None:
            self.cost_budget.spent += sum_known_costs(self.charges)

    def start_step(self) -> None:
        """Count a step before its request is sent, so that parallel sub-agents cannot exceed the limit."""
        with self._step_lock:
            self.check()
            for budget in self._chain:
                budget._steps += 1

    def spend(self, charge: Charge) -> None:
        """Count a request's tokens. Its cost has already been taken from the cost budget."""
        with self._usage_lock:
            for budget in self._chain:
                budget.usage += charge.usage
                budget.charges.append(charge)

    @property
    def tokens_left(self) -> int | None:
        remaining = [
            int(min(budget._limits.tokens - budget.usage.total, sys.maxsize))
            for budget in self._chain
            if budget._limits.tokens is not None
        ]
        return min(remaining, default=None)

    def check(self) -> None:
        """Raise an error unless there is enough left for another step."""
        self.deadline.check()
        with self._step_lock:
            for budget in self._chain:
                budget._check_steps()
        self.check_spending()

    def check_spending(self) -> None:
        """Raise an error if the tokens or the money have run out."""
        if self.cost_budget:
            self.cost_budget.check()
        for budget in self._chain:
            max_tokens = budget._limits.tokens
            if max_tokens is not None and budget.usage.total >= max_tokens:
                remedy = budget._limits.format_remedy("token_budget")
                raise LimitError(f"Stopped at the budget of {max_tokens} tokens; {remedy}.")

    def _check_steps(self) -> None:
        if self._steps < self._max_steps:
            return
        if self._confirm_more_steps and call_on_run_thread(partial(self._confirm_more_steps, self._steps)):
            self._max_steps += self._limits.steps
            return
        self._confirm_more_steps = None  # the user is not asked again after saying no
        remedy = self._limits.format_remedy("max_steps")
        raise LimitError(f"Stopped at the limit of {self._max_steps} steps; {remedy}.")
