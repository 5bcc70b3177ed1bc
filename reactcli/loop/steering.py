"""The messages that a user sends to a run while it is in progress."""

from collections import deque
from collections.abc import Callable, Iterator

from reactcli.core.messages import User


class Steering:
    def __init__(self) -> None:
        self.messages: deque[User] = deque()  # any thread may append to this
        self.confirm_more_steps: Callable[[int], bool] | None = None  # called at the step limit

    @property
    def has_unread_messages(self) -> bool:
        return bool(self.messages)

    def drain(self) -> Iterator[User]:
        while self.messages:
            yield self.messages.popleft()


class SubAgentSteering(Steering):
    """Gives a running sub-agent each message, and leaves the message in the queue for its parent."""

    def __init__(self, parent: Steering) -> None:
        super().__init__()
        self.messages = parent.messages
        self._read_count = 0

    @property
    def has_unread_messages(self) -> bool:
        return len(self.messages) > self._read_count

    def drain(self) -> Iterator[User]:
        while self.has_unread_messages:
            self._read_count += 1
            yield self.messages[self._read_count - 1]
