"""The history of what the user has typed in chat."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from prompt_toolkit.history import FileHistory

from reactcli.core.files import get_user_directory, make_private_directory


class PrivateHistory(FileHistory):
    """Prompt history in a file that only the user can read, with secrets masked."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._path = get_user_directory("data") / "prompt-history"
        self._mask = mask
        super().__init__(self._path)

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return list(super().load_history_strings())
        return []

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):  # Saving the conversation fails too, and warns the user.
            make_private_directory(self._path.parent)
            self._path.touch(0o600)
            super().store_string(self._mask(string))
