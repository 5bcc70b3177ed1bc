"""The file that `--output` names. One process has it at a time, and appends each result as it comes."""

import os
from collections.abc import Hashable
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import naming, try_lock


class Output:
    """A subclass reads what is there already, and knows each result by a key of its own choosing."""

    def __init__(self, path: Path, purpose: str) -> None:
        self.path = path
        self.name = f"{os.path.realpath(path)} {purpose}"  # of the folder that has its unfinished steps
        self.is_new = not path.exists()
        self.settled: set[Hashable] = set()  # those that a rerun does not ask again
        self.begun: set[int] = set()  # the unfinished rows that would repeat calls if their steps were lost
        self.costs: dict[Hashable, float] = {}  # of the results that were there
        self._stream = path.open("a+b")
        try:
            if not try_lock(self._stream.fileno()):
                raise UsageError(f"Another run is writing {path}.")
            self._stream.seek(0)
            self._stream.truncate(self._read_earlier())
        except BaseException:
            self._stream.close()
            raise

    def _read_earlier(self) -> int:
        """Note the results already there, and give the offset at which they end."""
        raise NotImplementedError

    def sync(self) -> None:
        with naming(self.path):
            os.fsync(self._stream.fileno())

    def _append(self, data: bytes) -> int:
        offset = self._stream.seek(0, os.SEEK_END)
        with naming(self.path):
            while data:  # past the buffer, which would try a failed write again at every turn
                data = data[os.write(self._stream.fileno(), data) :]
        return offset

    def refusal(self, reason: str) -> UsageError:
        return UsageError(f"{self.path} {reason}. It is left as it is; name another --output.")
