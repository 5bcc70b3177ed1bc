"""What a person can say to a run while it goes on."""

from collections import deque
from collections.abc import Callable, Iterator

from reactcli.core.messages import User


class Steering:
    def __init__(self) -> None:
        self.lines: deque[User] = deque()  # any thread may add one
        self.go_on: Callable[[int], bool] = lambda steps: False  # asked at the step limit

    def drain(self) -> Iterator[User]:
        while self.lines:
            yield self.lines.popleft()
