"""Writes an export or a report without replacing any file but an earlier one of the same kind."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import naming, write_atomically

_START_BYTES = 8192
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")

# How every page of reactcli begins, in every release, up to its title.
PAGE_START = (
    r'<!doctype html>\n<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'
    r"""<meta http-equiv="Content-Security-Policy" content="default-src 'none'; [^"]*">\n<title>"""
)


@dataclass(frozen=True)
class OutputKind:
    name: str  # as in "is not an earlier export"
    start: str  # a regular expression for the beginning of such a file

    def check(self, path: Path, flag: str) -> None:
        """Raises UsageError if writing to `path` would replace something else."""
        if _is_descriptor(path) or not path.is_file():
            return
        with path.open("rb") as stream:
            start = stream.read(_START_BYTES).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        if start and not re.match(self.start, start):
            raise UsageError(
                f"{path} is not an earlier {self.name}, so it is left as it is. "
                f"Give {flag} another name, or delete the file first."
            )

    def write(self, path: Path, data: bytes, flag: str) -> None:
        self.check(path, flag)
        if _is_descriptor(path):  # the shell may have opened a log for appending there
            with naming(path), path.open("ab") as stream:
                stream.write(data)
        else:
            write_atomically(path, data)


def _is_descriptor(path: Path) -> bool:
    return bool(_DESCRIPTOR.fullmatch(os.path.abspath(path)))
