"""A limit on money, which any number of threads may draw on."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from reactcli.core.deadline import Deadline
from reactcli.core.errors import CostError
from reactcli.core.prices import show_cost


@dataclass(frozen=True)
class Quote:
    """The most that a request could cost, in usd."""

    whole: float  # with room for as long a reply as usual
    least: float  # with room for a short one
    is_unsure: bool = False  # then it goes alone


class Purse:
    """What is spent from a purse that lies `within` another is spent from both."""

    def __init__(
        self, limit: float, remedy: str = "raise it with --max-cost", within: "Purse | None" = None
    ) -> None:
        self.limit, self._remedy = limit, remedy
        self.spent = 0.0
        self._shortfall = ""  # why it cannot go on paying
        self._held: list[float] = []  # for the requests that are on their way
        self._purses: list[Purse] = [self, *(within._purses if within else ())]
        self._changed: threading.Condition = within._changed if within else threading.Condition()

    @contextmanager
    def holding(self, quote: Callable[[], Quote], deadline: Deadline) -> Iterator[float]:
        """Set money aside for a request, and give the sum. It is short of the whole only at the very end."""
        with self._changed:
            while (amount := self._available(quote())) is None:
                self._changed.wait(0.1)
                deadline.check()
            for purse in self._purses:
                purse._held.append(amount)
        try:
            yield amount
        finally:
            with self._changed:
                for purse in self._purses:
                    purse._held.remove(amount)
                self._changed.notify_all()

    def _available(self, quote: Quote) -> float | None:
        """None if it depends on what the requests on their way leave over."""
        self.check()
        free = self._tightest()._free
        if self._purses[-1]._held and (quote.is_unsure or free < quote.whole):
            return None
        if free < quote.least:
            self.give_up(f"the next request could cost up to {show_cost(quote.least)}")
            self.check()
        return min(free, quote.whole)

    @property
    def _free(self) -> float:
        return self.limit - self.spent - math.fsum(self._held)

    def _tightest(self) -> "Purse":
        return min(self._purses, key=lambda purse: purse._free)

    def spend(self, usd: float) -> None:
        with self._changed:
            for purse in self._purses:
                purse.spent += usd

    def give_up(self, reason: str) -> None:
        """What is left is too little to go on with."""
        self._tightest()._shortfall = reason

    @property
    def is_empty(self) -> bool:
        return bool(self._shortfall)

    def check(self) -> None:
        for purse in self._purses:
            if purse.is_empty:
                raise CostError(
                    f"Stopped at the cost limit of {show_cost(purse.limit)}: "
                    f"{show_cost(purse.spent)} is spent, and {purse._shortfall}; {purse._remedy}."
                )
