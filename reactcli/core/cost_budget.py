"""A thread-safe count of the USD spent and reserved. `models/cost_limit.py` applies it to each request."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from reactcli.core.deadline import Deadline
from reactcli.core.errors import CostError
from reactcli.core.prices import format_cost


@dataclass(frozen=True)
class CostEstimate:
    """Upper bounds on the cost of a request, in USD."""

    with_full_reply: float  # if the reply may use the usual number of output tokens
    with_short_reply: float  # if the reply is limited to a few tokens
    is_uncertain: bool = False  # such a request waits until no other request is in flight


class CostBudget:
    """A spending limit that threads can share. Spending also counts against the `parent` budget."""

    def __init__(
        self, limit: float, hint: str = "raise it with --max-cost", parent: "CostBudget | None" = None
    ) -> None:
        self.limit = limit
        self._hint = hint
        self.spent = 0.0
        self._exhausted_reason = ""
        self._reservations: list[float] = []  # one amount for each request in flight
        self._chain: list[CostBudget] = [self]  # this budget, then its ancestors
        if parent:
            self._chain += parent._chain
        self._condition: threading.Condition = parent._condition if parent else threading.Condition()

    @contextmanager
    def reserve(self, estimate_cost: Callable[[], CostEstimate], deadline: Deadline) -> Iterator[float]:
        """Reserve money for a request during the block, and yield the reserved amount.

        The amount is below the cost of a full reply only when the budget is nearly spent.
        """
        with self._condition:
            while (amount := self._find_reservable_amount(estimate_cost())) is None:
                self._condition.wait(0.1)
                deadline.check()
            for budget in self._chain:
                budget._reservations.append(amount)
        try:
            yield amount
        finally:
            with self._condition:
                for budget in self._chain:
                    budget._reservations.remove(amount)
                self._condition.notify_all()

    def _find_reservable_amount(self, estimate: CostEstimate) -> float | None:
        """Return the amount to reserve, or None if the request must wait for the requests in flight."""
        self.check()
        available = self._find_tightest_budget()._available
        has_requests_in_flight = bool(self._chain[-1]._reservations)
        if has_requests_in_flight and (estimate.is_uncertain or available < estimate.with_full_reply):
            return None
        if available < estimate.with_short_reply:
            self.mark_exhausted(f"the next request could cost up to {format_cost(estimate.with_short_reply)}")
            self.check()
        return min(available, estimate.with_full_reply)

    @property
    def _available(self) -> float:
        return self.limit - self.spent - math.fsum(self._reservations)

    def _find_tightest_budget(self) -> "CostBudget":
        return min(self._chain, key=lambda budget: budget._available)

    def spend(self, usd: float) -> None:
        with self._condition:
            for budget in self._chain:
                budget.spent += usd

    def mark_exhausted(self, reason: str) -> None:
        """Mark the budget with the least money left as exhausted, so that `check` raises from now on."""
        self._find_tightest_budget()._exhausted_reason = reason

    @property
    def is_exhausted(self) -> bool:
        return bool(self._exhausted_reason)

    def check(self) -> None:
        """Raise CostError if this budget or one of its ancestors is exhausted."""
        for budget in self._chain:
            if budget.is_exhausted:
                raise CostError(
                    f"Stopped at the cost limit of {format_cost(budget.limit)}: "
                    f"{format_cost(budget.spent)} is spent, and {budget._exhausted_reason}; {budget._hint}."
                )
