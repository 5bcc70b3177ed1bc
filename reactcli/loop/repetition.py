"""Detects a model that keeps repeating the same cycle of tool calls."""

from collections import deque

from reactcli.core.errors import LimitError
from reactcli.core.events import StepCall

MAX_CYCLE_LENGTH = 6  # in steps


class RepetitionDetector:
    """Compares the results of calls as well as the calls, so that polling which makes progress continues."""

    def __init__(self) -> None:
        self._steps: deque[list[StepCall]] = deque(maxlen=MAX_CYCLE_LENGTH * 3 + 1)

    def needs_warning(self, calls: list[StepCall]) -> bool:
        """Record the calls of a step, and return True at the step where a cycle is first detected.

        Raises LimitError if the cycle then repeats once more.
        """
        self._steps.append(calls)
        for cycle_length in range(1, MAX_CYCLE_LENGTH + 1):
            warn_at = 3 if cycle_length == 1 else 2 * cycle_length
            count = self._count_cyclic_steps(cycle_length)
            if count >= warn_at + cycle_length:
                cycle = list(self._steps)[-cycle_length:]
                names = ", ".join(dict.fromkeys(call.tool for step in cycle for call in step))
                raise LimitError(
                    f"Stopped a repeating loop: the model kept calling {names} with the same result."
                )
            if count >= warn_at:
                return count == warn_at
        return False

    def _count_cyclic_steps(self, cycle_length: int) -> int:
        """Return how many of the most recent steps follow a cycle of this length."""
        steps = self._steps
        count = cycle_length
        while count < len(steps) and steps[-1 - count] == steps[-1 - count + cycle_length]:
            count += 1
        return min(count, len(steps))
