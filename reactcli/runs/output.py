"""The base class for the file that `--output` names."""

import os
from collections.abc import Hashable
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import set_error_filename, try_lock


class OutputFile:
    """A file that is locked by one process, which appends each result as it arrives.

    A subclass reads the existing results, and chooses the key that identifies a result.
    """

    def __init__(self, path: Path, purpose: str) -> None:
        self.path = path
        self.identity = f"{os.path.realpath(path)} {purpose}"  # Determines the directory of row journals.
        self.is_new = not path.exists()
        self.settled: set[Hashable] = set()  # Keys of the final results, which a rerun skips.
        self.in_progress: set[int] = set()  # Unfinished rows that would repeat calls without their journals.
        self.costs: dict[Hashable, float] = {}  # Costs of the existing results, by key.
        self._stream = path.open("a+b")
        try:
            if not try_lock(self._stream.fileno()):
                raise UsageError(f"Another run is writing {path}.")
            self._stream.seek(0)
            self._stream.truncate(self._read_existing())
        except BaseException:
            self._stream.close()
            raise

    def _read_existing(self) -> int:
        """Load the results that are already in the file, and return the offset at which they end."""
        raise NotImplementedError

    def sync(self) -> None:
        with set_error_filename(self.path):
            os.fsync(self._stream.fileno())

    def _append(self, data: bytes) -> int:
        """Append the data, and return the offset at which it starts."""
        offset = self._stream.seek(0, os.SEEK_END)
        with set_error_filename(self.path):
            # Bypass the stream's buffer, which would retry a failed write on every later operation.
            while data:
                written = os.write(self._stream.fileno(), data)
                data = data[written:]
        return offset

    def _unusable_error(self, reason: str) -> UsageError:
        return UsageError(f"{self.path} {reason}. It is left as it is; name another --output.")
