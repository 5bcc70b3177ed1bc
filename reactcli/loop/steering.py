"""What a person can say to a run while it goes on."""

from collections import deque
from collections.abc import Callable, Iterator

from reactcli.core.messages import User


class Steering:
    def __init__(self) -> None:
        self.lines: deque[User] = deque()  # any thread may add one
        self.go_on: Callable[[int], bool] = lambda steps: False  # asked at the step limit

    @property
    def has_unheard_lines(self) -> bool:
        return bool(self.lines)

    def drain(self) -> Iterator[User]:
        while self.lines:
            yield self.lines.popleft()


class SubAgentSteering(Steering):
    """A sub-agent at work hears each line at once. The lines stay, for its caller to hear too."""

    def __init__(self, callers: Steering) -> None:
        super().__init__()
        self.lines = callers.lines
        self._heard = 0

    @property
    def has_unheard_lines(self) -> bool:
        return len(self.lines) > self._heard

    def drain(self) -> Iterator[User]:
        while self.has_unheard_lines:
            self._heard += 1
            yield self.lines[self._heard - 1]
