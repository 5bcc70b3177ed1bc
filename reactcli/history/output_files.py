"""Writes exports and reports. An existing file is replaced only if it is an earlier output of that kind."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import set_error_filename, write_atomically

_PREFIX_BYTES = 8192  # How much of an existing file is read to recognise its kind.
_DESCRIPTOR_PATH = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")

# Matches the start of every HTML page that any release of reactcli has written, up to the title.
HTML_START_PATTERN = (
    r'<!doctype html>\n<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'
    r"""<meta http-equiv="Content-Security-Policy" content="default-src 'none'; [^"]*">\n<title>"""
)


@dataclass(frozen=True)
class OutputKind:
    """A kind of output file, which is recognised by how it starts."""

    name: str  # for messages such as "is not an earlier export"
    start_pattern: str  # a regular expression

    def check(self, path: Path, flag: str) -> None:
        """Raise UsageError if `path` is a non-empty file of another kind. `flag` is named in the message."""
        if _is_descriptor_path(path) or not path.is_file():
            return
        with path.open("rb") as stream:
            prefix = stream.read(_PREFIX_BYTES).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        if prefix and not re.match(self.start_pattern, prefix):
            raise UsageError(
                f"{path} is not an earlier {self.name}, so it is left as it is. "
                f"Give {flag} another name, or delete the file first."
            )

    def write(self, path: Path, data: bytes, flag: str) -> None:
        self.check(path, flag)
        if _is_descriptor_path(path):  # The shell may have redirected the descriptor to append to a log.
            with set_error_filename(path), path.open("ab") as stream:
                stream.write(data)
        else:
            write_atomically(path, data)


def _is_descriptor_path(path: Path) -> bool:
    return bool(_DESCRIPTOR_PATH.fullmatch(os.path.abspath(path)))
