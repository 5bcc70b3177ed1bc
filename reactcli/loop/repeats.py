"""Notices a model that goes round in circles."""

from collections import deque

from reactcli.core.errors import LimitError
from reactcli.core.events import StepCall

LONGEST_CYCLE = 6
WARNING = (
    "You are repeating the same calls and getting the same results. "
    "Do something different, or answer with what you have."
)


class Repeats:
    """Compares results as well as calls, so that polling which makes progress goes on."""

    def __init__(self) -> None:
        self._steps: deque[list[StepCall]] = deque(maxlen=LONGEST_CYCLE * 3 + 1)

    def needs_warning(self, calls: list[StepCall]) -> bool:
        """True once for a cycle. Raises if it then goes round again."""
        self._steps.append(calls)
        for length in range(1, LONGEST_CYCLE + 1):
            warn_at = 3 if length == 1 else 2 * length
            run = self._run(length)
            if run >= warn_at + length:
                names = ", ".join(
                    dict.fromkeys(call.tool for step in list(self._steps)[-length:] for call in step)
                )
                raise LimitError(
                    f"Stopped a repeating loop: the model kept calling {names} with the same result."
                )
            if run >= warn_at:
                return run == warn_at
        return False

    def _run(self, length: int) -> int:
        """How many of the latest steps follow a cycle of this length."""
        steps, run = self._steps, length
        while run < len(steps) and steps[-1 - run] == steps[-1 - run + length]:
            run += 1
        return min(run, len(steps))
