"""What a person can say to a run while it goes on."""

from collections import deque
from collections.abc import Callable, Iterator

from reactcli.core.messages import User


class Steering:
    def __init__(self) -> None:
        self.messages: deque[User] = deque()  # any thread may add one
        self.confirm_more_steps: Callable[[int], bool] = lambda steps: False  # asked at the step limit

    @property
    def has_unread_messages(self) -> bool:
        return bool(self.messages)

    def drain(self) -> Iterator[User]:
        while self.messages:
            yield self.messages.popleft()


class SubAgentSteering(Steering):
    """A sub-agent at work hears each line at once. The lines stay, for its caller to hear too."""

    def __init__(self, callers: Steering) -> None:
        super().__init__()
        self.messages = callers.messages
        self._heard = 0

    @property
    def has_unread_messages(self) -> bool:
        return len(self.messages) > self._heard

    def drain(self) -> Iterator[User]:
        while self.has_unread_messages:
            self._heard += 1
            yield self.messages[self._heard - 1]
